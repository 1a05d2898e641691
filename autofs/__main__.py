from autofs.cli import main

main()

"""Pages that tell of a run or a comparison. Each is one HTML file that needs no network and runs no script."""

from typing import TYPE_CHECKING

from autofs.lazy import lazy_exports

if TYPE_CHECKING:
    from autofs.report.comparison import comparison_page
    from autofs.report.notebook import notebook_summary
    from autofs.report.run import write_report

__all__ = ["comparison_page", "notebook_summary", "write_report"]
__getattr__ = lazy_exports(
    __name__,
    comparison_page="autofs.report.comparison",
    notebook_summary="autofs.report.notebook",
    write_report="autofs.report.run",
)

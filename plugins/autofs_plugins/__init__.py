"""The plugins that ship with autofs. Each registers itself as a stranger's would."""

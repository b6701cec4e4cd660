"""The hook that PyInstaller finds through an entry point."""

import os


def hook_directories() -> list[str]:
    return [os.path.dirname(__file__)]

"""The code on the pages that use PyTorch."""

import pages
import pytest


@pytest.mark.parametrize("page", pages.with_code(torch=True), ids=lambda page: page.stem)
def test_the_code_runs(page, tmp_path):
    pages.follow(page, tmp_path)

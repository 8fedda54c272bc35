import pytest

from .stores import Site


@pytest.fixture(params=["sqlite", "postgresql"])
def site(bin_dir, tmp_path, request):
    postgres = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    site = Site(bin_dir, tmp_path, postgres)
    yield site
    site.kill()

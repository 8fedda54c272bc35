import pytest

pytest.register_assert_rewrite("tests.harness")


def pytest_addoption(parser):
    parser.addoption("--bin-dir", default="build/bin", help="holds partitad and partita")
    parser.addoption(
        "--trials", type=int, default=40, help="random graphs, and spoilt nodes for each op"
    )
    parser.addoption("--seed", type=int, default=0, help="picks the graphs, and how to spoil nodes")
    parser.addoption("--op", action="append", default=[], help="only the tests of this op")
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("runs only with --slow")

def pytest_addoption(parser):
    parser.addoption("--bin-dir", default="build/bin", help="holds partitad and partita")

def pytest_addoption(parser):
    parser.addoption("--bin-dir", default="build/bin", help="holds partitad and partita")
    parser.addoption("--trials", type=int, default=40, help="spoilt nodes to try for each op")
    parser.addoption("--seed", type=int, default=0, help="picks the ways to spoil them")

"""A change to a container's functions touches those that it concerns, and no others."""

from tests.harness.traced import refused, run


def calling(name, *callees):
    nodes = "".join(
        f'node_def {{ name: "n{i}" op: "{callee}" }}' for i, callee in enumerate(callees)
    )
    controls = "".join(f'control_ret {{ key: "n{i}" value: "n{i}" }}' for i in range(len(callees)))
    return f'function {{ signature {{ name: "{name}" }} {nodes} {controls} }}'


def listed(api, **options):
    return [each["name"] for each in api.ListFunctions(**options).get("functions", [])]


def calls(api, name):
    return int(api.DescribeFunction(name=name)["statistics"].get("calls", 0))


def test_only_the_callers_of_a_changed_function_are_compiled_again(api):
    api.RegisterFunctions(
        library_text=calling("top", "middle")
        + calling("middle", "leaf")
        + calling("leaf")
        + calling("apart")
    )
    for name in ("top", "apart"):
        run(api, name)
    api.RegisterFunctions(library_text=calling("new", "leaf"))
    assert (calls(api, "top"), calls(api, "apart")) == (1, 1)
    api.RegisterFunctions(library_text=calling("leaf", "NoOp"), replace=True)
    assert (calls(api, "top"), calls(api, "apart")) == (0, 1)


def test_a_replaced_function_no_longer_holds_its_callees(api):
    api.RegisterFunctions(library_text=calling("f", "old") + calling("old") + calling("new"))
    api.RegisterFunctions(library_text=calling("f", "new"), replace=True)
    api.DeleteFunctions(names=["old"])
    with refused("FAILED_PRECONDITION", "'new' is called by 'f'"):
        api.DeleteFunctions(names=["new"])


def test_functions_are_deleted_if_unused(api):
    library = [
        calling("f", "own", "shared"),
        calling("g", "shared"),
        calling("own"),
        calling("shared", "leaf"),
        calling("leaf"),
    ]
    api.RegisterFunctions(library_text="".join(library))
    with refused("FAILED_PRECONDITION", "'leaf' is called by 'shared'"):
        api.DeleteFunctions(names=["f", "leaf"], delete_if_unused=["own", "shared"])
    api.DeleteFunctions(names=["f"], delete_if_unused=["leaf", "own", "shared", "missing"])
    assert listed(api) == ["g", "leaf", "shared"]


def test_listings_can_be_narrowed(api):
    api.RegisterFunctions(library_text="".join(map(calling, ["a", "ab", "abc", "b"])))
    assert listed(api, prefix="ab") == ["ab", "abc"]
    for name in ("v", "vw"):
        api.CreateVariable(name=name, value={"dtype": "INT32", "values": [1]})
    assert [each["name"] for each in api.ListVariables(name="v")["variables"]] == ["v"]
    assert not api.ListVariables(name="w")

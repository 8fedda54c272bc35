"""The tensors that `partita` reads and writes, in files as people save them."""

import io
import json
import pickle

import numpy as np
import pytest
import tensorflow as tf
from numpy.lib import format as npy_format
from numpy.testing import assert_array_equal

from tests.harness.traced import read, register

TABLE = [[1.5, -2], [30, 0.25]]
NUMPY_DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


@pytest.fixture
def create(partita, tmp_path):
    """Makes the variable v of a file with this content."""

    def command(name, content, *flags, status=0):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        message = partita("variables", "create", "v", f"@{path}", *flags, status=status)
        assert status == 0 or (name in message and partita("variables") == "")
        return message

    return command


def npy(array, version=None):
    file = io.BytesIO()
    npy_format.write_array(file, np.asanyarray(array), version, allow_pickle=True)
    return file.getvalue()


def saved(write, *arrays, **options):
    file = io.BytesIO()
    write(file, *arrays, **options)
    return file.getvalue()


def assert_same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2\n30,0.25",
        "\ufeff1.5,-2\r\n30,0.25\r\n\r\n",
        "1.5,-2\r30,0.25\r",
        "a,b\r\r\n1.5,-2\r\r\n30,0.25\r\r\n",
        '"width, cm","a ""b""\nc"\n"1.5","-2"\n 30 , 0.25 \n',
        "Größe;b\n1,5;-2\n30;0,25\n".encode("cp1252"),
        '"1,5",-2\n30,"0,25"\n',
        "1.5;-2\n30;0.25\n;\n",
        "sep=;\n1,5;-2\n30;2,5E-1\n",
        "1.5|-2\n30|0.25\n",
        "Report; May\n\na,b\n1.5,-2\n\n30,0.25\n",
        "speed,share\n1.5,\u22122\n30,0.25\n",
        "Author,Ann,\n\n,金額,pm2.5\nx,1.5,-2\ny,30,0.25\n",
        ",0,1\n0,1.5,-2\n1,30,0.25\n",
        '"","a","b"\n"first",1.5,-2\n"second",30,0.25\n',
        ",1.5,-2,\n,30,0.25,\n",
        saved(np.savetxt, TABLE, header="a b"),
        *("a\tb\r\n1.5\t-2\r\n30\t0.25\r\n".encode(e) for e in ("utf-16", "utf-32")),
    ],
)
def test_tables_as_people_save_them(create, api, content):
    create("table.csv", content)
    assert_same(read(api, "v"), np.float32(TABLE))


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("1,234;2\n", "--decimal ,", np.float32([[1.234, 2]])),
        ("1,234;2\n", "--decimal .", np.int32([[1234, 2]])),
        ("1.234,5;2\n", "--decimal ,", np.float32([[1234.5, 2]])),
        ("x\n1,5\n2,5\n", "--decimal ,", np.float32([[1.5], [2.5]])),
        ("0,1,2\n3,4,5\n", "--header", np.int32([[3, 4, 5]])),
        ("0,1,2\n3,4,5\n", "--no-header --shape 6", np.arange(6, dtype=np.int32)),
        ("May\nid,a, b\n# 1,1,2\nAnn,3,4\n", "--columns b,a", np.int32([[2, 1], [4, 3]])),
        ("x\n\u22125.5\n2\n", "", np.float32([[-5.5], [2]])),
        ("\u22125.5\n2\n", "", np.float32([[-5.5], [2]])),
        ("\n\nx1\n5\n2\n\n", "", np.int32([[5], [2]])),
        ("\n5\n2\n", "--no-header", np.int32([[5], [2]])),
        ("USD 5\n5\n2\n", "--header", np.int32([[5], [2]])),
        ("May\n\nweight\nstone\n5\n", "--header-rows 3", np.int32([[5]])),
        ("speed,share\n[m/s],%\n5,2\n", "--header-rows 2", np.int32([[5, 2]])),
        ("a,b\nstone,hand\n5,2\n", "--columns b --header-rows 2", np.int32([[2]])),
        ("sep=;\n5\n2\n", "", np.int32([[5], [2]])),
        ("1:2\n", "--delimiter :", np.int32([[1, 2]])),
        ("TRUE,false\n", "", np.array([[True, False]])),
        ("9007199254740993,3.00e+00\n", "--dtype int64", np.int64([[2**53 + 1, 3]])),
        (saved(np.savetxt, [[1 - 2e-5j]]), "", np.complex64([[1 - 2e-5j]])),
    ],
)
def test_flags_for_tables(create, api, content, flags, expected):
    create("table.csv", content, *flags.split())
    assert_same(read(api, "v"), expected)


@pytest.mark.parametrize(
    "first",
    [
        "$5.5",
        "5.5%",
        "(5.5)",
        "€ 5",
        "USD 5",
        "R$5",
        "about 5.5",
        "\uff15",
        "—",
        '""',
        "",
        " ",
        "<NA>",
    ],
)
@pytest.mark.parametrize(("above", "flags"), [("", ""), ("amount\n", ""), ("amount\n", "--header")])
def test_a_first_value_that_cannot_be_read_is_not_taken_for_a_header(create, first, above, flags):
    content = f"{above}{first}\n2.5\n3.5\n"
    refusal = create("t.csv", content, "--dtype", "float32", *flags.split(), status=1)
    assert f"line {2 if above else 1}, column" in refusal


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("amount\nunknown\n2.5\n", 2),
        ("amount\nkg\n2.5\n", 2),
        ("a,b\nfive,six\n1,2\n", 2),
        ("a,b\n$1,$2\n1,2\n", 2),
        ("a,b\n,\n1,2\n", 2),
        ("a,b\nfive,\n1,2\n", 2),
        ("$1,$2\n1,2\n", 1),
    ],
)
def test_no_row_is_skipped_on_a_guess(create, content, line):
    assert f"line {line}, column" in create("t.csv", content, "--dtype", "float32", status=1)


def test_a_table_of_strings(create, partita):
    content = 'name,note\r\n東京,"a, ""b""\nc"\r\n  \r\n007,\r\n'
    assert "--header or --no-header" in create("t.csv", content, "--dtype", "string", status=1)
    create("t.csv", content, "--dtype", "string", "--header")
    value = partita.json("variables", "read", "v")["value"]
    assert (value["shape"], value["string_values"]) == ([2, 2], ["東京", 'a, "b"\nc', "007", ""])


@pytest.mark.parametrize(
    ("name", "content", "flags", "cause"),
    [
        ("t.csv", "", "", "no values"),
        ("t.csv", "a,b\n", "--dtype float32", "no row of values"),
        ("t.csv", "é,b\r\n1,2\r\n3,x\r\n", "", "line 3, column 3: 'x' is not a value of float32"),
        ("t.csv", "1,2\n3\n", "", "line 2, column 1: this row has 1 fields"),
        ("t.csv", "1;2\n3\n", "", "line 2, column 1: this row has 1 fields"),
        ("t.csv", "1,2\n3,4,5\n", "", "line 2, column 1: this row has 3 fields"),
        ("t.csv", "1,2,3\n4,,6\n", "", "line 2, column 3: a value is missing"),
        ("t.csv", "1\n\n2\n", "", "line 2, column 1: a value is missing"),
        ("t.csv", "1,x\n3,4\n", "", "line 1, column 3: 'x'"),
        ("t.csv", 'May\n""\namount\n3\n', "", "line 3, column 1: 'amount' is not a number; if"),
        ("t.csv", "a,b\n-,-\n1,2\n", "", "add --header-rows"),
        ("t.csv", "N/A\n3\n", "", "line 1, column 1: 'N/A'"),
        ("t.csv", '1,2\n"3,4\n', "", "line 2, column 1: this quote is never closed"),
        ("t.csv", "1,234;2\n", "", "--decimal"),
        ("t.csv", "1.234;2\n", "", "--decimal"),
        ("t.csv", "1,5;2.125\n", "", "--decimal"),
        ("t.csv", "1.5;2\n", "--decimal ,", "'1.5' is not a number with a decimal comma"),
        ("t.csv", "x\n1,5\n", "", "--decimal ,"),
        ("t.csv", "a,b\n1,2\n", "--columns a,c", "0 columns named 'c'"),
        ("t.csv", "a,b\n1,2\n3,\n", "--columns b", "line 3, column 3: a value is missing"),
        ("t.json", '{"dtype": "int8", "values": [null]}', "", "null"),
        ("t.csv", "0,1\n0.5,2\n", "", "--header or --no-header"),
        ("t.csv", "1,300\n", "--dtype int8", "column 3: '300' is not a value of int8"),
        ("t.csv", b"a,\xe9\n", "--dtype string", "line 1, column 3: this is not UTF-8"),
        ("t.csv", b"PK\x03\x04\x14\0", "", ".xlsx"),
        ("t.csv", "1\t2\r\n".encode("utf-16-be"), "", "byte order mark"),
        ("t.json", '["a"]'.encode("utf-16-le"), "", "byte order mark"),
        ("t.csv", "a,b\ncm,kg\n1,2\n", "", "add --header-rows"),
        ("t.json", '["\ud834"]'.encode("utf-16", "surrogatepass"), "", "must be well-formed"),
        ("t.json", "", "", "no value"),
        ("t.json", "[1,\r\n null]", "", "line 2, column 2: a value is missing"),
        ("t.json", "[[1, 2],\n [3", "", "line 2, column 4"),
        ("t.json", '[{"a": 1}]', "", "an object cannot be an element"),
        ("t.json", '{"rows": [1]}', "", "rows"),
        ("t.json", "[9007199254740993.5]", "--dtype int64", "not a value of int64"),
        ("t.json", "[1e40]", "", "not a value of float32"),
        ("t.json", "[1e999]", "--dtype float64", "not a value of float64"),
        ("t.json", "[-1]", "--dtype uint64", "not a value of uint64"),
        ("t.json", "[8]", "--dtype int4", "not a value of int4"),
        ("t.json", "[465]", "--dtype float8_e4m3fn", "not a value of float8_e4m3fn"),
        ("t.json", "[inf]", "--dtype float8_e4m3fn", "not a value of float8_e4m3fn"),
        ("t.json", "[61440]", "--dtype float8_e5m2", "not a value of float8_e5m2"),
        ("t.npy", npy(np.array([{}, 1])), "", "pickled object array"),
        ("t.npz", saved(np.savez, [1]), "", ".npz"),
        ("t.npz", saved(np.savez_compressed, [1]), "--dtype string", ".npz"),
        ("t.pkl", pickle.dumps([1]), "", "pickle"),
        ("t.npy", npy(np.zeros(1, [("é€", "f4")]), (3, 0)), "", "structured array"),
        ("t.npy", npy(np.zeros(1, "M8[s]")), "", "dates"),
        ("t.npy", npy(np.zeros(1, np.longdouble)), "", "'<f16'"),
        ("t.npy", npy([1, 2, 3])[:-1], "", "cut short: it has 2 of the 3"),
        ("t.npy", npy([1])[:20], "", "cut short in its header"),
        ("t.npy", npy([1]) * 2, "", "several arrays"),
        ("t.npy", npy([1]).replace(b"(1,)", b"(x,)"), "", "'shape'"),
        ("t.npy", npy([1]).replace(b"Y\1", b"Y\4"), "", "version 4.0"),
        ("t.npy", "1,2\n", "", "numpy.save"),
        ("t.npy", npy([[1, 2.5]]), "--dtype int32", "element [0,1] is 2.5, which int32 cannot"),
        ("t.npy", npy([np.nan]), "--dtype int64", "int64 cannot hold"),
        ("t.npy", npy(np.uint64([2**63])), "--dtype int64", "int64 cannot hold"),
        ("t.npy", npy(1e300), "--dtype float32", "float32 cannot hold"),
        ("t.npy", npy([1j]), "--dtype float32", "float32 cannot hold"),
        ("t.npy", npy([2]), "--dtype bool", "bool cannot hold"),
        ("t.npy", npy(["1"]), "--dtype int32", "holds string"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gets_its_cause(create, name, content, flags, cause):
    assert cause in create(name, content, *flags.split(), status=1)


def test_a_table_takes_the_shape_that_is_wanted(partita, api):
    def call(shape, text, status=0):
        register(api, lambda x: x, tf.TensorSpec(shape), replace=True)
        return partita("run", "f", "@-", stdin=text, status=status)

    assert call([None], "x\n1\n2\n") == call([None], "1,2\n") == "identity = [1, 2]\n"
    assert call([None, 1], "1\n2\n") == call(None, "1\n2\n") == "identity = [[1], [2]]\n"
    assert call([], "x\n7\n") == call(None, "7\n") == "identity = 7\n"
    assert call([None, 2, 2], "1,2,3,4\n") == "identity = [[[1, 2], [3, 4]]]\n"
    assert "--decimal ," in call([None], "1,5\n2,5\n", status=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_strings(create, partita, encoding):
    strings = ['é𝄞 "/\\\n', "\0\x1b"]
    create("t.json", json.dumps(strings, indent=1).replace("/", "\\/").encode(encoding))
    assert partita.json("variables", "read", "v")["value"]["string_values"] == strings


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize(
    "literal", ["[[0.1, nan], [-inf, -0]]", f"[{2**63 - 1}]", r'["\xffa", "é"]']
)
def test_what_is_printed_reads_back(partita, literal, flags):
    partita("variables", "create", "a", literal)
    partita("variables", "create", "b", "@-", stdin=partita("variables", "read", "a", *flags))
    assert partita("variables", "read", "b") == literal + "\n"


def test_a_file_as_one_string(create, api):
    create("t.csv", b"\xff\xfe[1", "--format", "bytes")
    assert api.ReadVariable(name="v")["value"]["bytes_values"] == ["//5bMQ=="]


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_npy_in_every_layout(partita, api, create, tmp_path, dtype):
    array = (np.arange(24).reshape(2, 3, 4) % 23 * (1 + 2j if "c" in dtype else 1)).astype(dtype)
    for version, order, layout in [(1, "<", "C"), (2, ">", "C"), (3, "<", "F"), (1, ">", "F")]:
        create("t.npy", npy(array.astype(order + dtype, order=layout), (version, 0)))
        assert_same(read(api, "v"), array)
        partita("variables", "read", "v", "-o", tmp_path / "out.npy")
        assert_same(np.load(tmp_path / "out.npy"), array)
        api.DeleteVariable(name="v")


@pytest.mark.parametrize(
    "array",
    [
        np.array(2.5),
        np.zeros((0, 3), np.int8),
        np.asfortranarray([["東京", ""], ["a\0b", "𝄞"]], ">U3"),
        np.array([b"\xff\0a", b""]),
    ],
)
def test_npy_scalars_strings_and_empty_arrays(partita, create, array):
    create("no-extension", npy(array))
    written = partita.start("variables", "read", "v", "-o", "-", text=False).stdout
    assert_same(np.load(io.BytesIO(written)), array.astype(array.dtype.newbyteorder("=")))


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("bfloat16", np.linspace(-300, 300, 2001)),
        ("float8_e5m2", [*np.arange(-64, 64) / 2**18, *range(-300, 300), 61439, np.inf, np.nan]),
        ("float8_e4m3fn", [*np.arange(-64, 64) / 2**11, *range(-464, 465), np.nan]),
        ("int4", range(-8, 8)),
        ("uint4", range(16)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dtypes_that_numpy_lacks(partita, api, create, tmp_path, dtype, values):
    expected = np.float32(values).astype(tf.as_dtype(dtype).as_numpy_dtype)
    create("t.npy", npy(np.float32(values)), "--dtype", dtype)
    assert read(api, "v").tobytes() == expected.tobytes()
    partita("variables", "read", "v", "-o", tmp_path / "out.npy")
    assert_array_equal(np.load(tmp_path / "out.npy"), expected.astype(np.float32))


def test_quantised_integers_are_printed(partita):
    partita("variables", "create", "v", -3, "--dtype", "qint16", "--shape", 2)
    assert partita("variables", "read", "v") == "[-3, -3]\n"


def test_results_go_to_files(partita, api, tmp_path):
    register(api, lambda x: (x + 1, x > 1), tf.TensorSpec([None]))
    printed = partita("run", "f", "[1, 2]", "-o", f"identity={tmp_path}/a.npy")
    assert printed.splitlines() == [
        f"wrote identity to {tmp_path}/a.npy: float32[2]",
        "identity_1 = [false, true]",
    ]
    assert_same(np.load(tmp_path / "a.npy"), np.float32([2, 3]))
    files = partita.json("run", "f", f"@{tmp_path}/a.npy", "--output-dir", tmp_path / "all")[
        "files"
    ]
    assert files == {name: f"{tmp_path}/all/{name}.npy" for name in ("identity", "identity_1")}
    assert_same(np.load(files["identity"]), np.float32([3, 4]))
    assert "NAME=FILE" in partita("run", "f", "[1]", "-o", tmp_path / "b.npy", status=1)
    both = [f"--output={name}={tmp_path}/b.npy" for name in files]
    assert "two results" in partita("run", "f", "[1]", *both, status=1)


def test_no_result_is_lost_to_a_bad_path(partita, tmp_path):
    partita("register", "examples/counter.pbtxt")
    partita("variables", "create", "n", 0, "--dtype", "int64")
    call = ["run", "count", "n", 1, "-o"]
    assert "No such file" in partita(*call, tmp_path / "absent/a.npy", status=1)
    assert ".npy" in partita(*call, tmp_path / "a.csv", status=2)
    (tmp_path / "full.npy").symlink_to("/dev/full")
    result = partita.start(*call, tmp_path / "full.npy")
    assert (result.returncode, result.stdout) == (5, "total = 1\n")
    assert "No space" in result.stderr

import ast
import contextlib
import functools
import graphlib
import re
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import surface
from published import bundle

from sparring.bundles.exports import Note, write_export
from sparring.core.plugins import GAMES, LEARNERS

ROOT = Path(__file__).parents[1]
MAPPED = ["flows", "tasks", "registry", "infra"]
SERVICES = {"prefect", "mlflow", "ray", "boto3", "great_expectations"}
# A module imports from its own level and from later ones. Its level is that of its longest prefix.
LEVELS = [
    ["__main__", "cli"],
    ["bench.timer", "bench.cases"],
    ["", "parts", "schedules", "serving"],
    ["flows"],
    ["tasks"],
    ["runs", "bench"],
    ["infra.workers"],
    ["registry"],
    ["infra"],
    ["games", "learners", "search", "judges", "recipes", "bundles", "gtp", "onnx_export"],
    ["learning"],
    ["core"],
]
LEVEL_OF = {prefix: level for level, prefixes in enumerate(LEVELS) for prefix in prefixes}
# What the levels below infra may import anywhere, and what only inside a function.
LIBRARIES = {"torch", "numba", "numpy", "pyarrow", "safetensors", "pydantic"}
LAZY_LIBRARIES = {"scipy", "bs4", "matplotlib"}
# What is built around a library, and is imported only when it is used, may import it.
ADAPTED = {
    "games.adapters": {"gymnasium"},
    "games.routing.io": {"clevercsv", "scipy"},
    "learners.torchrl": {"tensordict", "torchrl"},
    "onnx_export": {"onnxruntime"},
    "recipes.writing": {"tomlkit"},
}


def sources(pattern="*.py"):
    """Each file, by its path in the installed package."""
    for folder in ["sparring", *MAPPED]:
        for path in (ROOT / folder).rglob(pattern):
            inside = path.relative_to(ROOT / "sparring" if folder == "sparring" else ROOT)
            yield Path("sparring", inside), path


@functools.cache
def modules():
    """Each module's syntax tree, by its name within `sparring`."""
    found = {}
    for installed, path in sources():
        parts = installed.with_suffix("").parts[1:]
        name = ".".join(part for part in parts if part != "__init__")
        found[name] = ast.parse(path.read_text())
    return found


def imports(node, lazy=False):
    """Each name that is imported, and whether that waits for a call or a type checker."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, lazy) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, f"a relative import of {node.module}"
        yield from ((f"{node.module}.{alias.name}", lazy) for alias in node.names)
    for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    lazy = lazy or for_types or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for child in ast.iter_child_nodes(node):
        yield from imports(child, lazy)


def longest_prefix(name, known):
    while name and name not in known:
        name = name.rpartition(".")[0]
    return name


def level(module):
    prefix = longest_prefix(module, LEVEL_OF)
    assert prefix or not module, f"sparring.{module} has no level"
    return LEVEL_OF[prefix]


@functools.cache
def import_graph():
    """The modules of ours that each imports, inside functions and for types too."""
    return {
        module: {
            longest_prefix(name.partition(".")[2], modules())
            for name, _ in imports(tree)
            if name.partition(".")[0] == "sparring"
        }
        for module, tree in modules().items()
    }


def decorated_with(decorator, module):
    """The names of the module's functions that have that decorator."""
    return [
        node.name
        for node in ast.walk(modules()[module])
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(each).partition("(")[0] == decorator for each in node.decorator_list)
    ]


def words(text):
    """In lower case with a space on each side, with snake_case and CamelCase split."""
    spaced = re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", text).lower()
    return f" {' '.join(re.findall('[a-z0-9]+', spaced))} "


def imported_by(code):
    listing = f"import sys\ntry:\n {code}\nfinally:\n print(*sys.modules)"
    output = subprocess.run([sys.executable, "-P", "-c", listing], capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    return {name.partition(".")[0] for name in output.stdout.splitlines()[-1].split()}


def test_imports_point_one_way():
    upward = [
        f"{module} imports {imported}"
        for module, all_imported in import_graph().items()
        for imported in sorted(all_imported)
        if level(imported) < level(module)
    ]
    assert not upward, "\n".join(upward)


def test_no_module_is_in_an_import_cycle():
    try:
        graphlib.TopologicalSorter(import_graph()).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_levels_below_infra_import_only_their_few_libraries():
    foreign = []
    for module, tree in modules().items():
        if level(module) <= LEVEL_OF["infra"]:
            continue
        allowed = {"sparring", *sys.stdlib_module_names, *LIBRARIES}
        allowed |= ADAPTED.get(longest_prefix(module, ADAPTED), set())
        for name, lazy in imports(tree):
            library = name.partition(".")[0]
            if library not in allowed and not (lazy and library in LAZY_LIBRARIES):
                foreign.append(f"{module} imports {name}")
    assert not foreign, "\n".join(foreign)


def test_each_file_of_flows_is_its_flow_and_no_other_has_one():
    expected = {
        module: [module.removeprefix("flows.")]
        for module in modules()
        if module.startswith("flows.") and module != "flows.worker"
    }
    flows = {module: decorated_with("flow", module) for module in modules()}
    assert {module: names for module, names in flows.items() if names} == expected


def test_each_file_of_tasks_has_one_task_and_no_other_has_one():
    expected = {module: 1 for module in modules() if module.startswith("tasks.")}
    tasks = {module: decorated_with("task", module) for module in modules()}
    assert {module: len(names) for module, names in tasks.items() if names} == expected


def test_pipeline_names_no_game_or_algorithm():
    registered = GAMES | LEARNERS
    # The packages too, which are named for a family such as poker.
    families = {re.split("[.:]", target)[2] for target in registered.values()}
    banned = {words(name) for name in [*registered, *families]}
    named = []
    for folder in ("flows", "tasks", "sparring/runs"):
        for path in (ROOT / folder).glob("*.py"):
            # Both ways, for MuZero as well as PokerPolicy.
            text = words(path.read_text()) + words(path.read_text().lower())
            named += [f"{folder}/{path.name} names{name}" for name in banned if name in text]
    assert not named, "\n".join(named)


def test_help_imports_nothing_heavy():
    found = imported_by("from sparring.cli.main import main; main(['--help'])")
    assert "click" in found
    assert not found & {*SERVICES, "numpy", "torch", "rich", "pydantic"}


def test_workers_and_baselines_import_no_service():
    found = imported_by("import sparring.infra.workers.worker; sparring.load('kuhn:uniform')")
    assert not found & SERVICES


def test_parts_import_no_service_and_no_torch():
    assert not imported_by("import sparring.parts") & {*SERVICES, "torch"}


def test_export_loads_with_no_service_even_beside_a_registry(tmp_path, home, monkeypatch):
    write_export(bundle(0).files, Note("kuhn@7", 7), tmp_path / "bot")
    home.mkdir()
    with contextlib.closing(sqlite3.connect(home / "mlflow.db")) as database:
        database.execute("CREATE TABLE registered_models (name)")
    monkeypatch.chdir(tmp_path)
    found = imported_by(
        "import sparring; a = sparring.load('bot'); a.act(':K'); assert a.version == 7"
    )
    assert "torch" in found
    assert not found & SERVICES


def test_switches_are_defaults_that_the_user_overrides(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    monkeypatch.setenv("RAY_ADDRESS", "cluster.invalid:6379")
    for name in ("MLFLOW_DISABLE_TELEMETRY", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.delenv(name)
    code = "import os, sparring.registry; print(*(f'{k}={v}' for k, v in os.environ.items()))"
    found = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert {"AWS_EC2_METADATA_DISABLED=false", "MLFLOW_DISABLE_TELEMETRY=true"} <= set(found)
    assert "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0" not in found


def test_public_surface_has_lost_nothing_and_gained_nothing_unlisted():
    assert surface.surface() == surface.FILE.read_text().splitlines()


def test_wheel_holds_the_whole_tree(tmp_path):
    for folder in ["sparring", *MAPPED]:
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).namelist()
    expected = {
        str(name)
        for pattern in ("*.py", "*.toml", "py.typed", "*.html", "*.css", "*.js")
        for name, _ in sources(pattern)
    }
    assert {name for name in names if "dist-info" not in name} == expected

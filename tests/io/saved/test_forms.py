"""Classes, their stored forms and the saved files of every version agree."""

import json
import re
from dataclasses import fields
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered.core.results import Result
from wellpowered.io.saved.forms import ANALYSES, forms_of
from wellpowered.io.saved.forms.io import ReturnedTable

HERE = Path(__file__).parent
FILES = sorted(HERE.rglob("*.wp"))
FORMS = {kind: form for analysis in ANALYSES for kind, form in forms_of(analysis).items()}
#: By kind and version, the fields that the migration to it renames, alters or drops. Each needs a test of its own.
#: All other fields must come back as they were saved. For example: ("de.Fit", 2): {"settings"}
MIGRATED = {}


def manifest_of(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read("wellpowered.json"))


def parts_of(record):
    kind, values, *version = record
    return kind, version[0] if version else 1, dict(values["dict"])


def records_in(node):
    if isinstance(node, dict):
        if "record" in node:
            yield parts_of(node["record"])
        node = list(node.values())
    for item in node if isinstance(node, list) else ():
        yield from records_in(item)


@pytest.fixture(scope="module")
def saved_fields():
    return {(kind, version): set(values) for path in FILES for kind, version, values in records_in([manifest_of(path)])}


def test_every_class_with_a_kind_has_a_form():
    sources = Path(wp.__file__).parent.rglob("*.py")
    pattern = re.compile(r'^class \w+\([^)]*kind="([^"]+)"', re.MULTILINE)
    kinds = [kind for path in sources for kind in pattern.findall(path.read_text("utf-8"))]
    assert sorted(kinds) == sorted(FORMS), "Each kind needs one class, and one form in io/saved/forms."


@pytest.mark.parametrize("analysis", ANALYSES)
def test_every_public_result_has_a_kind_of_its_own(analysis):
    package = getattr(wp, analysis)
    for value in (getattr(package, name) for name in package.__all__):
        if isinstance(value, type) and issubclass(value, Result):
            assert value.kind in FORMS and FORMS[value.kind].record_class is value, f"Give {value} a kind and a form."


@pytest.mark.parametrize("kind", FORMS)
def test_a_class_has_the_fields_of_its_form(kind):
    form, where = FORMS[kind], f"io/saved/forms/{kind.partition('.')[0]}.py"
    try:
        record_class = form.record_class
    except (ImportError, AttributeError):
        pytest.fail(f"The class of {kind} is no longer at {form.home}. Correct that in {where}; keep its kind.")
    assert record_class.kind == kind
    held, stored = {each.name for each in fields(record_class) if each.init}, set(form.fields.split())
    assert held == stored, (
        f"{kind} gained {sorted(held - stored)} and lost {sorted(stored - held)}. In {where}, raise its version to"
        f" {form.version + 1}, list its fields and add a migration. Then run: python tests/io/saved/make.py {kind}"
    )
    steps = list(range(2, form.version + 1))
    assert sorted(form.migrations) == steps, f"{kind} needs a migration to each of the versions {steps}, in {where}."


@pytest.mark.parametrize("kind", FORMS)
def test_every_version_of_a_kind_has_a_saved_file(kind, saved_fields):
    form = FORMS[kind]
    assert (kind, form.version) in saved_fields, (
        f"No file holds version {form.version} of {kind}. Run: python tests/io/saved/make.py {kind}"
    )
    assert saved_fields[kind, form.version] == set(form.fields.split()), (
        f"The fields of {kind} changed, but its version is still {form.version}. Raise it and add a migration."
    )
    assert all((kind, old) in saved_fields for old in range(1, form.version)), f"Restore the old files of {kind}."


def assert_members_equal(table, name, archive, *, any_text=False):
    if name.endswith(".npy"):
        np.testing.assert_array_equal(np.asarray(table), np.load(BytesIO(archive.read(name))), strict=True)
    else:
        saved = pd.read_parquet(BytesIO(archive.read(name)))
        if any_text:
            table, saved = table.astype(object), saved.astype(object)
        pd.testing.assert_frame_equal(
            table.reset_index(drop=True).set_axis(saved.columns, axis=1), saved, check_exact=True
        )


def assert_holds(value, node, archive, *, in_anndata=False):
    """Compare a loaded value with the file's own entry for it, without the package's decoder."""
    if not isinstance(node, list | dict):
        assert type(value) is type(node)
        np.testing.assert_equal(value, node)
        return
    [(tag, parts)] = node.items() if isinstance(node, dict) else [("list", node)]
    match tag:
        case "record":
            kind, version, saved = parts_of(parts)
            assert value.kind == kind
            changed = set().union(*(names for (of, to), names in MIGRATED.items() if of == kind and to > version))
            for name in saved.keys() - changed:
                try:
                    assert_holds(getattr(value, name), saved[name], archive)
                except (AssertionError, AttributeError) as error:
                    error.add_note(f"In {kind}.{name}. If a migration means to change it, list it in MIGRATED.")
                    raise
            return
        case "array":
            return assert_members_equal(value, parts[0], archive)
        case "list" | "tuple":
            assert type(value).__name__ == tag
            held = value
        case "dict":
            held = map(list, value.items())
        case "objects":
            held = value.ravel().tolist(), value.shape
        case "range":
            held = value.start, value.stop, value.step, value.name
        case "labels":
            held = value.tolist(), value.name
        case "index":
            # AnnData chooses the type of text for the names of cells and genes, by its version.
            assert_members_equal(value.to_frame(index=False), parts[0], archive, any_text=in_anndata)
            held = parts[0], list(value.names)
        case "series":
            held = value.to_frame(0), value.name
        case "table":
            assert_members_equal(value, parts[0], archive)
            held = parts[0], value.index, value.columns, value.attrs
        case "sparse":
            held = value.data, value.indices, value.indptr, value.shape
        case "anndata":
            layers = {name: layer for name, layer in value.layers.items() if name is not None}
            held = value.X, value.obs, value.var, layers, dict(value.obsm), dict(value.uns)
    for item, part in zip(held, parts, strict=True):
        assert_holds(item, part, archive, in_anndata=in_anndata or tag == "anndata")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(HERE).as_posix())
def test_saved_files_open_whole_and_can_be_saved_again(path, tmp_path):
    result = wp.load(path)
    wp.save(result, tmp_path / "again.wp")
    for file in (path, tmp_path / "again.wp"):
        node = manifest_of(file)["result"]
        is_wrapped = isinstance(result, pd.DataFrame) and "record" in node
        with ZipFile(file) as archive:
            assert_holds(ReturnedTable(result) if is_wrapped else result, node, archive)
    if isinstance(result, Result):
        assert repr(result).startswith(result.headline()) and result._repr_html_()

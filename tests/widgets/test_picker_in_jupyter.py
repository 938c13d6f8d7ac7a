"""A pipeline built with the mouse, in real JupyterLab and Notebook 7."""

import shutil

import pytest
from playwright.sync_api import expect
from support.catalogs import serving, wheel_bytes
from support.jupyter import FRONT_ENDS, contents

pytestmark = pytest.mark.browser

CELLS = [
    "%load_ext nbpipes",
    "%%pipeline_params\nfolder = '/tmp'",
    "%%pipeline_task read\nrows = [1, 2]",
    "%%pipeline_task word\ngreeting = 'hello'",
    "%%pipeline_task total\ncommand = f'echo {sum(rows)}'",
    "%pipeline_picker",
    "%pipeline_graph",
]
MARKUP = "<img src=x onerror=window.injected=1>"


def field(widget, name, tag="input, textarea"):
    """Naming the tag waits for the control that a change of kind brings."""
    return widget.locator(tag).and_(widget.get_by_label(name, exact=True))


def choose(picker, argument, kind, name):
    picker.get_by_label(f"Kind of {argument}", exact=True).select_option(kind)
    field(picker, argument, "select").select_option(name)


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_pick_fill_add_link_export_and_export_again_after_a_restart(
    open_notebook, front_end, cli, tmp_path
):
    notebook = open_notebook(CELLS, front_end)
    notebook.run_all()
    picker = notebook.widget(-2)
    picker.get_by_label("Search").fill("bash script")
    expect(picker.locator(".nbp-entry b")).to_have_text(["BashOperator", "BashSensor"])
    picker.get_by_role("button", name="BashOperator").click()
    add = picker.get_by_role("button", name="Add to notebook")
    expect(picker).to_contain_text("Still needed: bash_command")
    expect(add).to_be_disabled()

    field(picker, "bash_command").fill("echo {{ ds")
    expect(picker.locator(".nbp-field .nbp-wrong")).to_contain_text("Jinja template")
    choose(picker, "bash_command", "Variable", "command")
    picker.get_by_label("Task name").fill("announce")
    picker.get_by_text("Optional arguments").click()
    choose(picker, "cwd", "Parameter", "folder")
    field(picker, "env").fill("DAY = {{ ds }}")
    field(picker, "append_env", "select").select_option("True")
    picker.get_by_text("Retries, time-out").click()
    field(picker, "--independent", "select").select_option("Yes")
    field(picker, "--retries").fill("2")
    line = "%%pipeline_operator announce BashOperator --independent --retries 2"
    body = '\nbash_command = command\nenv = {"DAY": "{{ ds }}"}\nappend_env = True\ncwd = folder'
    expect(picker.get_by_label("Preview of the cell")).to_have_text(line + body)
    add.click()
    notebook.wait_for_source(5, line + body)

    graph = notebook.widget(-1)
    # A drag does not notice that its target has moved, so all above the graph must be at rest.
    expect(picker.get_by_role("status")).to_contain_text("Added announce")
    expect(picker.get_by_role("button", name="Update cell")).to_be_visible()
    graph.locator('[data-id="announce"]').hover()
    graph.locator('[data-id="word"]').drag_to(graph.locator('[data-id="announce"]'))
    notebook.wait_for_source(5, f"{line} --after word{body}")
    expect(graph.locator('[data-from="word"][data-to="announce"]')).to_have_attribute(
        "data-kind", "after"
    )
    graph.get_by_role("button", name="Export").click()
    expect(graph.get_by_role("status")).to_contain_text("Exported demo (4 tasks)")
    dags = notebook.path.parent / "dags"
    exported = contents(dags)
    assert b"[word, total] >> announce" in exported["demo/dag.py"]

    shutil.rmtree(dags)
    notebook.restart_kernel()
    notebook.run_all()
    assert "announce: BashOperator" in notebook.output_text(5)
    graph.get_by_role("button", name="Export").click()
    expect(graph.get_by_role("status")).to_contain_text("Exported demo")
    assert contents(dags) == exported
    assert cli("export", notebook.path, "--out", tmp_path).status == 0
    assert contents(tmp_path) == exported


def test_a_catalog_comes_and_goes_and_a_cell_is_updated_in_place(open_notebook):
    module = f'''
        from airflow.models import BaseOperator
        class ShipOperator(BaseOperator):
            """Sails {MARKUP}

            :param port: Where to {MARKUP}
            """
            def __init__(self, port: str, knots: int = 3, **kwargs): ...
            def execute(self, context): ...
    '''
    typed = (
        "%%pipeline_operator sail ShipOperator  # daily\n# where\nport = '{}'  # far\nknots = 1 + 1"
    )
    from_windows = typed.format("Oslo").replace("\n", "\r\n")
    notebook = open_notebook(["%load_ext nbpipes", from_windows, "%pipeline_picker"])
    notebook.run(0)
    notebook.run(-1)
    picker = notebook.widget(-1)
    picker.get_by_text("Catalogs", exact=True).click()
    with serving() as server:
        server.pages["/acme.whl"] = wheel_bytes("acme", {"acme.py": module})
        for name, outcome in (("absent", "answered 404"), ("acme", "Added acme: 1 operator.")):
            picker.get_by_label("Catalog to add").fill(f"{server.url}/{name}.whl")
            picker.get_by_role("button", name="Add catalog").click()
            expect(picker.get_by_role("status")).to_contain_text(outcome)
        picker.get_by_title("Refresh acme").click()
        expect(picker.get_by_role("status")).to_contain_text("Refreshed acme")

    picker.get_by_label("Catalog", exact=True).select_option("acme")
    expect(picker.locator(".nbp-entry")).to_have_text(
        ["sailShipOperator", f"ShipOperatorSails {MARKUP}"]
    )
    picker.locator('[data-key="sail"]').click()
    expect(picker.locator(".nbp-form")).to_contain_text(f"Where to {MARKUP}")
    field(picker, "port").fill("Bergen")
    expect(picker.get_by_label("Preview of the cell")).to_contain_text("Bergen")
    picker.get_by_role("button", name="Update cell").click()
    notebook.wait_for_source(1, typed.replace("'{}'", '"Bergen"'))
    assert notebook.page.evaluate("window.injected") is None

    picker.get_by_title("Remove acme").click()
    expect(picker).to_contain_text("Removed acme.")
    assert "acme" not in (notebook.path.parent / "nbpipes.toml").read_text()

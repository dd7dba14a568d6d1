"""The pack loads, and describes itself."""

from benchmarks.host import ROOT
from tests.host.graphs import decoded, node, sampler


def ours(run):
    return {
        name: schema
        for name, schema in run.schemas.items()
        if schema["python_module"] == "custom_nodes.anagram"
    }


def test_every_node_is_prefixed_and_has_a_help_page(run):
    assert "AnagramSampler" in ours(run)
    assert all(name.startswith("Anagram") for name in ours(run))
    assert ours(run).keys() == {page.stem for page in (ROOT / "web" / "docs").glob("*.md")}


def test_every_node_is_found_as_an_illusion(run):
    assert "Illusion" in run.schemas["AnagramSampler"]["display_name"]
    if "search_aliases" in run.schemas["KSampler"]:
        assert all("optical illusion" in each["search_aliases"] for each in ours(run).values())


def test_every_input_has_a_tooltip(run):
    for schema in ours(run).values():
        for group in ("required", "optional"):
            assert all(options["tooltip"] for _, options in schema["input"].get(group, {}).values())


def test_the_optimizer_marks_its_rare_widgets_as_advanced(run):
    widgets = run.schemas["AnagramOptimizer"]["input"]["required"]
    assert widgets["routing"][1]["advanced"]
    assert "advanced" not in widgets["iterations"][1]


def test_the_editor_s_rounding_to_the_step_spares_small_rates(run):
    widgets = run.schemas["AnagramOptimizer"]["input"]["required"]
    assert max(widgets[rate][1]["step"] for rate in ("null_rate", "latent_rate")) <= 1e-6


def test_the_nodes_never_import_diffusers(run):
    run(decoded(sampler()))
    assert run(node("TestImported", module="transformers"))
    assert not run(node("TestImported", module="diffusers"))

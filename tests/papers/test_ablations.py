import pytest

from desnow.io.weights import read_weights
from desnow.papers.ablations import TABLES, Size, Trial, better_of

TINY = "--width", 2, "--sector", 6, "--share", 0, "--device", "cpu"


def test_each_table_changes_what_the_thesis_changes():
    def changes(table):
        first, second = (
            vars(trial.design) | vars(trial.recipe)
            for trial in (Trial(variant, Size(), 0) for variant in TABLES[table])
        )
        return {name: second[name] for name in first if first[name] != second[name]}

    for table in (8, 11):
        (augmentation,) = changes(table).values()
        assert not any(vars(augmentation).values())
    assert [changes(table) for table in (9, 12, 13)] == [{"depth": 3}, {"depth": 3}, {"depth": 2}]
    assert changes(10) == {"channels": ("range", "intensity"), "dropout": 0}


@pytest.mark.parametrize(
    ("published", "changed", "better"),
    [
        ([95, 95.2], [94, 94.4], "polarnet"),
        ([94, 94.4], [95, 95.2], "polarnet with 2 blocks"),
        ([95, 95.1], [93, 94.9], "neither"),
        ([95], [80], None),
    ],
)
def test_a_lead_counts_only_beyond_the_seeds_spread(published, changed, better):
    assert better_of(dict(zip(TABLES[13], (published, changed), strict=True))) == better


def test_a_table_is_trained_once_and_scored_as_evaluate_scores(tmp_path, cli, dataset):
    train, test, folder = dataset / "sequences/11", dataset / "sequences/12", tmp_path / "out"
    command = (
        "thesis-tables",
        train,
        "--test",
        test,
        "-o",
        folder,
        "--table",
        8,
        "--seeds",
        1,
        *TINY,
    )
    networks = cli(*command, "--json").json["tables"]["8"]["networks"]
    weights = folder / "salsanext-without-augmentation-seed-0.safetensors"
    assert read_weights(weights).card["files"] == {
        "training": ["11/000000.bin"],
        "validation": ["11/000001.bin"],
    }
    method = "-m", "salsanext", "--weights", weights, "--device", "cpu"
    (evaluated,) = cli("evaluate", test, *method, "--json").json["methods"].values()
    assert networks["salsanext without augmentation"]["seeds"][0].items() <= evaluated.items()

    again = cli(*command)
    assert again.err.count("resuming after epoch 1") == 2
    assert all(text in again.out for text in ("width 2, 6°", "Table 8", "91.14", "91.17"))
    other = cli(*command, "--width", 4)
    assert other.status == 1
    assert "other data or settings" in other.err
    assert cli(*command, "--width", 4, "--overwrite").status == 0


def test_a_doubtful_start_is_refused(tmp_path, cli, dataset):
    command = "thesis-tables", dataset, "-o", tmp_path / "out", *TINY
    assert "with --test" in cli(*command).err
    assert "keep the test scans apart" in cli(*command, "--test", dataset / "sequences/12").err
    (tmp_path / "out").mkdir()
    (tmp_path / "out/polarnet-seed-1.safetensors").write_bytes(b"the user's")
    assert "--overwrite" in cli(*command, "--drive", 11, "--test", dataset / "sequences/12").err

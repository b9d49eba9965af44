import shutil

import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.storage.project import Project
from forecast_pipeline.storage.registration import plan_registration


def project_with(root, **texts):
    (root / "data").mkdir(parents=True)
    for name, text in texts.items():
        (root / "data" / name).write_text(text)
    return Project(root)


def register(project, source, name=None, **flags):
    registration = plan_registration(project, source, flags, name)
    registration.save()
    return project.dataset(registration.dataset.name)


def test_datasets_are_series_files_and_tomls_but_not_notes_or_weather(tmp_path):
    texts = dict.fromkeys(["a.csv", "w.csv", "README.txt", ".a.csv", "~$b.xlsx", "x.png", "c|d.csv"], "")
    texts |= {"a.toml": 'weather_file = "w.csv"', "e.toml": 'file = "a.csv"', "broken.toml": "= ="}
    assert project_with(tmp_path, **texts).dataset_names() == ["a", "broken", "c_d", "e"]


def test_two_files_of_one_name_need_a_choice(tmp_path):
    project = project_with(tmp_path, **{"a.csv": "", "a.xlsx": ""})
    with pytest.raises(UserError, match=r"a\.csv and a\.xlsx"):
        project.dataset("a")
    assert register(project, project.data / "a.xlsx").source.name == "a.xlsx"


def test_registering_keeps_the_users_keys_and_comments_and_replaces_earlier_flags(tmp_path):
    project = project_with(
        tmp_path, **{"a.csv": "", "a.toml": "horizon = 3 # mine\n\n[space]\nhidden = [8]\n"}
    )
    settings = register(project, project.data / "a.csv", horizon=9, target="x", trials=77).settings
    assert (settings.horizon, settings.target, settings.space["hidden"]) == (3, "x", (8,))
    assert settings.trials != 77
    assert register(project, project.data / "a.csv", timezone="UTC").settings.target is None
    assert "horizon = 3 # mine" in (project.data / "a.toml").read_text()


def test_a_file_is_named_above_the_tables_of_a_toml_that_waits_for_it(tmp_path):
    project = project_with(tmp_path, **{"a.toml": "[space]\nhidden = [8]\n"})
    assert register(project, tmp_path / "a.csv").source == tmp_path / "a.csv"


def test_a_project_can_be_moved_with_its_files(tmp_path):
    project = project_with(tmp_path / "old")
    register(
        project, tmp_path / "old/a.csv", future_covariates=["t"], weather_file=str(tmp_path / "old/w.csv")
    )
    dataset = Project(shutil.move(tmp_path / "old", tmp_path / "new")).dataset("a")
    assert (dataset.source, dataset.settings.weather_file) == (
        tmp_path / "new/a.csv",
        str(tmp_path / "new/w.csv"),
    )


def test_a_link_keeps_its_name_and_may_point_elsewhere_later(tmp_path):
    project, link = project_with(tmp_path), tmp_path / "latest.csv"
    link.symlink_to(tmp_path / "january.csv")
    assert register(project, link).name == "latest"
    link.unlink()
    link.symlink_to(tmp_path / "february.csv")
    assert project.dataset("latest").source.name == "february.csv"


@pytest.mark.parametrize(
    "name", ["../up", "a/b", "..", "a|b", "trials.duckdb", "_hidden", "README", "v1.2", "负荷"]
)
def test_any_name_becomes_one_folder_inside_the_output(tmp_path, name):
    project = project_with(tmp_path)
    dataset = register(project, tmp_path / "a.csv", name)
    assert dataset.output.resolve().parent == project.output
    assert dataset.output.name != "trials.duckdb"
    assert project.dataset_names() == [dataset.name]

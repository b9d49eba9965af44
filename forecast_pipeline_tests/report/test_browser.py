"""The page as readers use it, in Chromium."""

import shutil

import pandas as pd
import pytest

from forecast_pipeline_tests.report.pages import HOSTILE_SERIES, table

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = pytest.mark.skipif(shutil.which("chromium") is None, reason="Chromium is not installed")

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
TESTED, COMING = "[data-view=tested]", "[data-view=coming]"
HOUR = 3_600_000


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report that was sent on its own, far from the series' time zone. It may need nothing else."""
    faults, pages = [], []

    def opened(dataset, **options):
        page = browser.new_page(timezone_id="America/Los_Angeles", offline=True, **options)
        pages.append(page)
        address = shutil.copy(dataset.output / "report.html", tmp_path / "sent.html").as_uri()
        own = (address, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type != "error" or faults.append(message.text))
        page.goto(address)
        if options.get("java_script_enabled", True):
            page.wait_for_function("() => Object.values(views).every(({view}) => view?.has_finished())")
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults


def cells(page, name):
    rows = page.locator(f"#table-{name} tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return pd.read_csv(download.value.path())


def in_view(page, view):
    return [float(page.locator(view).get_attribute(f"data-{end}")) for end in ("start", "end")]


def readout(page, view):
    legend = page.locator(f"{view} .legend")
    return legend.locator("b").text_content(), legend.locator("output").all_text_contents()


def plot_of(page, view):
    plot = page.locator(f"{view} .live")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    return lambda share: (box["x"] + share * box["width"], box["y"] + 100)


def unfolded(page):
    page.evaluate("() => document.querySelectorAll('details').forEach(details => details.open = true)")
    return page


def test_a_single_series_can_be_read_saved_hovered_and_zoomed(visit, compared):
    page, issued = visit(compared), pd.read_csv(compared.output / "forecast.csv")
    assert [row[:2] for row in cells(page, "forecast")] == [
        [time[:16], f"{value:.1f}"] for time, value in zip(issued["ds"], issued["forecast"], strict=True)
    ]
    expect(page.locator("#table-forecast .marked")).to_contain_text(f"{issued['forecast'].max():.1f}")
    numbers = saved(page, "Save these numbers")
    pd.testing.assert_frame_equal(numbers, table(compared, "forecast"))
    assert numbers["80% range to"].tolist() == pytest.approx(issued["hi_80"].tolist())

    at, before = plot_of(page, TESTED), in_view(page, TESTED)
    page.mouse.move(*at(0.5))
    when, (measured, champion, *_) = readout(page, TESTED)
    time, ahead = pd.Timestamp(when[:16]), int(when.split()[2])
    assert abs(time.value / 1e6 - sum(before) / 2) < 4 * HOUR
    rows = pd.read_parquet(compared.output / "test_predictions.parquet").set_index(["ds", "cutoff"])
    row = rows.loc[time, time - pd.Timedelta(hours=ahead)]
    assert [float(measured), float(champion)] == pytest.approx([row["y"], row["champion"]], abs=0.051)

    page.mouse.down()
    page.mouse.move(*at(0.75), steps=3)
    page.mouse.up()
    start, end = in_view(page, TESTED)
    assert before[0] < start < end < before[1] and end - start < (before[1] - before[0]) / 3
    page.locator(TESTED).get_by_role("button", name="All").click()
    start, end = in_view(page, TESTED)
    assert (end - start) / HOUR == len(rows.index.levels[0])


def test_day_ahead_shows_any_day_on_the_clock_of_the_series(visit, day_ahead):
    page = visit(day_ahead)
    times = [row[0] for row in cells(page, "forecast")]
    assert len(times) == 25 and times[2:4] == ["2023-10-29 02:00+02:00", "2023-10-29 02:00+01:00"]
    pd.testing.assert_frame_equal(saved(page, "Save these numbers"), table(day_ahead, "forecast"))

    worst = table(day_ahead, "worst_days")["Worst dates"]
    page.get_by_role("button", name=worst[1]).click()
    assert readout(page, TESTED)[0].startswith(worst[1])
    page.get_by_label("Day of the test").fill(worst[0])
    start, end = in_view(page, TESTED)
    assert start < pd.Timestamp(worst[0]).value / 1e6 + 12 * HOUR < end
    assert readout(page, TESTED)[0].startswith(worst[0])
    expect(page.locator(f"{TESTED} .legend")).to_contain_text("Your forecast “=vendor”")


def test_any_series_of_a_panel_can_be_picked_whatever_its_name(visit, panel):
    page, coming = visit(panel), table(panel, "forecast")
    scores, days = table(panel, "error_by_series").set_index("Series"), table(panel, "worst_days")
    for name, in_files in (("变电站", "变电站"), ("=1+1", "'=1+1")):
        page.get_by_label("Series", exact=True).select_option(name)
        own = coming[coming["Series"] == in_files].reset_index(drop=True)
        shown = [float(row[1].replace(",", "")) for row in cells(page, "forecast")]
        assert shown == pytest.approx(own["Forecast"].tolist(), rel=1e-3)
        assert [row[0] for row in cells(page, "worst_days")] == list(
            days["Worst dates"][days["Series"] == in_files]
        )
        expect(page.locator("[data-text=scores]")).to_contain_text(f"{scores['Off by (%)'][in_files]:.1f}%")
        assert page.locator("[data-text=weakness]").is_visible() == (scores["Against it (%)"][in_files] > 0)
        pd.testing.assert_frame_equal(saved(page, "Save this series"), own)
    page.get_by_role("button", name="a'; drop").first.click()
    expect(page.locator("#picked-series")).to_have_value("a'; drop")
    assert sorted(saved(page, "Save all series")["Series"]) == sorted(coming["Series"])

    page.get_by_label("Find a series").fill(HOSTILE_SERIES)
    expect(page.locator("#picked-series")).to_have_value(HOSTILE_SERIES)
    expect(page.locator("[data-text=fallback]")).to_contain_text(
        "This is a fallback: the series is too short"
    )
    expect(page.locator(COMING)).to_be_visible()
    expect(page.locator(TESTED)).to_be_hidden()
    assert not page.locator("img[src=x]").count()


@pytest.mark.parametrize("name", ["compared", "panel", "day_ahead", "constant"])
def test_on_a_phone_nothing_overflows_and_wide_tables_keep_their_row_names(visit, request, name):
    page = unfolded(visit(request.getfixturevalue(name), **PHONE))
    board = page.locator("#table-leaderboard")
    expect(board).to_have_class("overflows")
    assert page.evaluate("() => document.documentElement.scrollWidth") == 390
    assert "sideways" in board.evaluate("own => getComputedStyle(own, '::before').content")
    first = board.locator("td").first
    left = first.bounding_box()["x"]
    assert board.locator(".scroll").evaluate("box => (box.scrollLeft = 999, box.scrollLeft)") > 100
    assert first.bounding_box()["x"] == left
    before = readout(page, TESTED)[0]
    page.touchscreen.tap(*plot_of(page, TESTED)(0.4))
    assert readout(page, TESTED)[0] != before


def test_a_table_that_fits_again_no_longer_scrolls(visit, compared):
    page = visit(compared, viewport={"width": 240, "height": 800})
    expect(days := page.locator("#table-worst_days")).to_have_class("overflows")
    page.set_viewport_size({"width": 420, "height": 800})
    expect(days).not_to_have_class("overflows")


def test_repeats_are_folded_on_the_screen_and_printed_with_the_charts(visit, compared):
    page = visit(compared, viewport={"width": 688, "height": 800})
    expect(page.locator("#optimizers summary")).to_contain_text("2 repeats are too few")
    expect(page.locator("#table-paired_tests")).to_be_hidden()
    page.emulate_media(media="print")
    page.evaluate("() => dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#table-paired_tests")).to_be_visible()
    expect(page.get_by_role("button", name="Save")).to_be_hidden()
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 688
    assert page.evaluate("() => [...document.images].every(image => image.naturalWidth > 0)")
    blue = """canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data
        .filter((red, i, all) => i % 4 == 0 && all[i + 2] - red > 100).length"""
    for view in (COMING, TESTED):
        expect(copy := page.locator(f"{view} .copy")).to_be_visible()
        assert copy.evaluate(blue) > 50
    page.evaluate("() => dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="screen")
    expect(page.locator("#table-paired_tests")).to_be_hidden()


def test_without_scripts_the_forecast_is_still_there_as_a_figure_and_as_numbers(visit, panel):
    page = visit(panel, java_script_enabled=False)
    expect(page.locator(f"{COMING} img")).to_be_visible()
    expect(page.locator("#table-forecast tbody tr")).to_have_count(6)
    expect(page.get_by_role("button", name="Save this series")).to_be_hidden()


def test_the_index_fits_a_phone_and_links_both_ways(browser, panel):
    page = browser.new_page(java_script_enabled=False, **PHONE)
    page.goto((panel.project.output / "index.html").as_uri())
    assert page.locator("table").bounding_box()["width"] <= 390
    page.get_by_role("link", name=panel.name).click()
    page.get_by_role("link", name="All datasets").click()
    expect(page.locator("h1")).to_have_text("Forecast reports")

"""The report as a colleague meets it: in Chromium, offline."""

import shutil

import pytest
from playwright import sync_api as playwright

from tests.orchestrator.report import cases

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: apt install chromium")

# No name resolves, so the browser's own background services cannot call out either.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a campaign's report, and at the end checks that it caused no error or request."""
    page = browser.new_context(offline=True).new_page()
    path, problems, requests = tmp_path / "visited.html", [], []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requests.append(request.url))

    def open_report(campaign, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(campaign.report(path).as_uri(), timeout=120_000)
        return page

    yield open_report
    page.context.close()
    assert problems == []
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}


def test_hostile_labels_stay_text_on_a_phone(visit, new_campaign):
    page = visit(cases.hostile(new_campaign), width=390)
    assert page.locator("h1").inner_text() == "<s>name"
    assert cases.SCRIPT + cases.IMAGE in page.locator("main").inner_text()
    assert cases.IMAGE in page.locator(".listing td").all_inner_texts()

    in_plots = page.locator(".plot text").all_text_contents()
    assert {cases.LINK, cases.MARKUP, "<i>kind</i>", f"x ({cases.MARKUP})"} <= set(in_plots)
    page.evaluate("Plotly.Fx.hover(document.querySelector('.plot'), [{pointNumber: 0}])")
    assert "<i>kind</i> = <" in page.locator(".hovertext").first.text_content()

    assert page.evaluate("window.hacked") is None
    assert page.locator("main :is(img, b, i, u, s, a[href='#x'])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    trial = page.locator(".listing td").first
    left = trial.bounding_box()["x"]
    assert page.locator("#trials .scroll").evaluate(
        "box => (box.scrollLeft = 200, box.scrollLeft)"
    )
    assert trial.bounding_box()["x"] == pytest.approx(left, abs=1)


def test_the_menu_draws_another_map_and_the_table_sorts(visit, new_campaign):
    campaign = cases.conditional(new_campaign)
    page = visit(campaign)
    page.locator("select").select_option("C and gamma")
    maps = page.locator("section:has(select) .plot:visible")
    assert maps.locator(".ytitle").all_text_contents() == ["gamma", "gamma"]
    assert page.locator(".plot:visible:not(.js-plotly-plot)").count() == 0

    ids = page.locator(".listing td:first-child")
    by_result = sorted(campaign.trials, key=lambda trial: trial.results["y"])
    page.get_by_role("button", name="y", exact=True).click()
    assert ids.all_inner_texts() == [str(trial.id) for trial in by_result[:25]]
    page.get_by_role("button", name="Next").click()
    assert ids.all_inner_texts() == [str(trial.id) for trial in by_result[25:]]
    page.get_by_role("searchbox").fill("poly")
    assert ids.count() == sum(trial.params["kernel"] == "poly" for trial in by_result)
    page.get_by_role("searchbox").fill("Y < 3 and kernel != poly")
    wanted = [t for t in by_result if t.results["y"] < 3 and t.params["kernel"] != "poly"]
    assert ids.all_inner_texts() == [str(trial.id) for trial in wanted] != []

    page.goto("about:blank")
    page.go_back()
    assert page.locator("select").input_value() == "C and gamma"
    playwright.expect(maps.locator(".ytitle")).to_have_text(["gamma", "gamma"], timeout=60_000)


def test_a_map_names_the_place_and_its_star_names_the_best(visit, new_campaign):
    campaign = cases.all_labels(new_campaign)
    best = campaign.best
    campaign.add(best.params, best.results)  # a dot right under the star
    page = visit(campaign)
    plot = page.locator(".plot:has(.hm)").first
    plot.scroll_into_view_if_needed()

    def told_at(box, across, down):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        return playwright.expect(plot.locator(".hovertext"))

    star = plot.locator(".scatterlayer .point").last.bounding_box()
    told_at(star, 0.5, 0.55).to_contain_text(f"Trial {best.id},")
    corner = plot.locator(".nsewdrag").bounding_box()
    told_at(corner, 0.03, 0.95).to_contain_text("solvent = THFbase = KOHpredicted yield = ")


def test_a_report_without_figures_still_lists_its_trials(visit, new_campaign):
    assert visit(cases.all_failed(new_campaign)).locator(".listing tbody tr").count() == 6

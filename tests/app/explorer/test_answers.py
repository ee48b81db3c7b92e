"""Levels, keywords, rings, chains, outlines, filters and models, as the page shows them."""

import numpy as np

from densigraph.app.plots.theme import colour_of
from tests.servers import answered

TOPICS = ["card lost", "refund late", "transfer failed", "account locked"]


def test_embeddings_open_with_auto_and_have_levels_and_keywords(explorer, page, api, graph):
    random = np.random.default_rng(0)
    rows = []
    for topic, count in enumerate([90, 60, 40, 25]):
        for vector in 9 * np.eye(32)[topic] + random.normal(size=(count, 32)):
            rows.append({"v": vector.tolist(), "text": f"please help me with my {TOPICS[topic]}"})
    answered(api.post(f"{graph}/nodes", json=rows))
    assert explorer.open(graph).startswith("4 clusters")
    assert page.is_checked("[value=auto]")
    assert not any(page.locator("#scatter-axes text").all_text_contents())
    explorer.shows("#clusters .words", "card")
    explorer.shows("#scatter-labels", "refund")
    page.locator("#clusters tbody button").nth(2).click()
    explorer.shows("#profile .quotes", "my transfer failed")
    assert {colour_of(each) for each in range(4)} & explorer.colours() == {colour_of(2)}

    config = answered(api.post(f"{graph}/algo/auto/stats", json={}))["config"]
    coarsest = answered(api.post(f"{graph}/algo/levels/run", json=config))["rows"][-1]
    page.press("#level:enabled", "End")
    assert coarsest["clusterCount"] < 4
    assert explorer.settled().startswith(f"{coarsest['clusterCount']} cluster")
    assert f'"minClusterSize":{coarsest["minClusterSize"]}' in page.inner_text("#curl")
    headline = explorer.settled()
    page.check("[value=hdbscan]", force=True)
    assert explorer.settled() == headline
    assert page.is_checked("[name=embed]") == bool(config["embed"])


def test_events_become_rings_that_say_what_they_share(explorer, page):
    rows = [f"{account},d{account},i{account // 2},5" for account in range(100, 140)]
    for ring, size in enumerate([9, 7]):
        rows += [f"{10 * ring + each},phone{ring},proxy{ring},900" for each in range(size)]
    explorer.home()
    explorer.bring({"pay.csv": "\n".join(["account_id,device_id,ip,amount", *rows])})
    page.select_option("[name=rows]", "events")
    assert "Tick two or more" in explorer.previewed()
    for column in ("account_id", "device_id", "ip"):
        page.check(f".entities [value={column}]")
    assert explorer.previewed() == "This makes a graph of 120 nodes and 112 edges."
    explorer.store()
    explorer.enter("[name=minShared]", "2")
    assert explorer.settled().startswith("2 clusters 40 noise")
    page.locator("#clusters tbody button").nth(1).click()
    explorer.shows("#profile tbody tr", "device:phone1")
    assert set(page.locator("#profile tbody tr").all_inner_texts()) == {
        "device:phone1\t7",
        "ip:proxy1\t7",
    }
    named = page.locator("#scatter-labels .name").all_text_contents()
    assert set(named) == {"device:phone1", "ip:proxy1", *(f"account:{10 + n}" for n in range(7))}
    page.press("#scatter", "n")
    page.press("#scatter", "Enter")
    explorer.shows("#profile table", "Through")
    assert "device:phone1, ip:proxy1" in page.inner_text("#profile table")
    explorer.enter("[name=edgeWhere]", "e.amount < 100")
    assert explorer.settled().startswith("0 clusters")


def test_a_click_on_a_node_explains_it(explorer, page, chains):
    name = page.locator("#scatter-labels .name", has_text="g").bounding_box()
    page.mouse.click(name["x"] + name["width"] / 2, name["y"] - 8)
    explorer.shows("#profile", "It is noise. It misses the nearest cluster, 1, by 7.93398")
    assert page.locator("#scatter-labels .chain").count() == 1
    page.click("text=Show cluster 1")
    explorer.shows("#profile h3", "Cluster 1")


def test_places_have_outlines_and_centres_that_tell_them_apart(explorer, page, api, graph):
    random = np.random.default_rng(0)
    centres = [(40.7581, -73.9831), (40.7604, -73.9812)]
    places = np.repeat(centres, [40, 30], axis=0) + random.normal(0, 2e-5, (70, 2))
    answered(api.post(f"{graph}/nodes", json=[{"lat": a, "lon": b} for a, b in places.tolist()]))
    assert explorer.open(graph).startswith("2 clusters")
    page.wait_for_selector("#scatter-labels .outline")
    outlines = [each.bounding_box() for each in page.locator("#scatter-labels .outline").all()]
    badges = [each.bounding_box() for each in page.locator("#scatter-labels .badge").all()]
    assert len(outlines) == len(badges) == 2
    assert badges[0]["y"] + badges[0]["height"] <= outlines[0]["y"]
    for cluster, centre in enumerate(centres):
        page.locator("#clusters .scrolls button").nth(cluster).click()
        explorer.shows("#profile tbody", "lon")
        means = page.locator("#profile td:nth-child(2)").all_inner_texts()
        assert np.allclose([float(mean.replace("\u2212", "-")) for mean in means], centre, 0, 3e-5)


def test_a_model_is_saved_and_a_refit_tells_its_changes(explorer, page, api, chains):
    page.click("#as-model summary")
    explorer.enter("#model", "daily")
    explorer.shows("#kept", "saved the model “daily”")
    explorer.enter("[name=where]", "n.y > 1")
    page.click("#show-changes")
    explorer.shows("#kept", "would give: 1 same, 1 gone")
    assert page.locator("#changes tbody tr").all_inner_texts() == ["0\tgone\t0\t0\t3"]
    assert answered(api.get(f"{chains}/models/daily"))["fitCount"] == 1
    page.click("#save-model")
    explorer.shows("#kept", "refitted “daily”: 1 same, 1 gone")
    assert answered(api.get(f"{chains}/nodes/d"))["cluster"] == 1
    page.click("#home-link")
    page.get_by_role("link", name="daily").click()
    assert explorer.settled() == "1 cluster 1 noise (25%)"
    assert (
        page.input_value("[name=where]") == "n.y > 1" and page.input_value("#property") == "cluster"
    )
    explorer.enter("[name=where]", "n.y >")
    explorer.shows("#obstacle", "where")


def test_no_panel_covers_another_on_a_low_or_a_narrow_screen(explorer, page):
    explorer.example("Hidden subspaces")
    page.locator("#clusters tbody button").first.click()
    explorer.shows("#profile", "Mean")
    for width, height in [(1366, 625), (1440, 900), (900, 700), (375, 700)]:
        page.set_viewport_size({"width": width, "height": height})
        keep, code = (page.locator(each).bounding_box() for each in ("#keep", "#code"))
        assert keep["y"] + keep["height"] <= code["y"]
        page.click("#downloads [value=png]", trial=True)
        assert page.evaluate("document.documentElement.scrollWidth") == width

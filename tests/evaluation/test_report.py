from dataclasses import replace

from bipnet.evaluation.report import write_report

MARKUP = '"><script>document.title = "run"</script><img src=x> $a^{$ {{ 7 * 7 }}'


def test_the_report_stands_alone_in_a_browser_and_a_shops_text_stays_text(run, browser, tmp_path):
    labels = run.catalogue.categories
    catalogue = replace(run.catalogue, categories=replace(labels, names=[None, MARKUP, *labels.names[2:]]))
    path = tmp_path / "report.html"
    write_report(path, MARKUP, run.results, run.description, catalogue, run.price_levels)

    page, fetched, complaints = browser.new_page(viewport={"width": 400, "height": 800}), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    assert (fetched, complaints, page.title()) == ([path.as_uri()], [], f"bipnet: {MARKUP}")
    assert page.locator("figcaption", has_text=MARKUP).count() == 1
    # In each mode the baselines and three breakdowns; then the learning curves and four categories.
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * (2 * 4 + 1 + 4)
    assert f"{run.results['mrr_at_20']:.2f}" in page.locator(".scores tbody tr").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 400

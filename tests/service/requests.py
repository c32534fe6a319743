"""Valid requests for property tests, and what the docs say each may get."""

from hypothesis import strategies as st

from tests.shops import BRANDS, CATEGORIES, KNOWN, ON_SALE

ids = st.sampled_from(KNOWN) | st.sampled_from(["007", "7", 7, 1004, "nothing", "new-1"])
prices = st.floats(0, 120) | st.integers(0, 120)
categories, brands = st.sampled_from([*CATEGORIES, "unheard-of"]), st.sampled_from([*BRANDS, "unheard-of"])
described = st.fixed_dictionaries(
    {"id": ids}, optional={"price": prices, "category": categories, "brand": brands}
)
filters = st.fixed_dictionaries(
    {},
    optional={
        "categories": st.lists(categories, max_size=3),
        "brands": st.lists(brands, max_size=3),
        "min_price": prices,
        "max_price": prices,
    },
)
requests = st.fixed_dictionaries(
    {"items": st.lists(ids | described, max_size=20) | st.sampled_from([[], ["nothing"]])},
    optional={
        "k": st.integers(1, 30) | st.sampled_from([399, 1000]),
        "exclude_seen": st.booleans(),
        "exclude": st.lists(ids, max_size=30),
        "candidates": st.lists(ids, max_size=40),
        "filter": filters,
        "explain": st.booleans(),
    },
)


def eligible(request, on_sale=ON_SALE):
    wanted = request.get("filter", {})
    barred = set(map(str, request.get("exclude", [])))
    if request.get("exclude_seen", True):
        barred |= {str(entry["id"] if isinstance(entry, dict) else entry) for entry in request["items"]}
    candidates = set(map(str, request.get("candidates", on_sale)))
    return {
        item["id"]
        for item in on_sale.values()
        if item["id"] in candidates - barred
        and item["category"] in wanted.get("categories", [item["category"]])
        and item["brand"] in wanted.get("brands", [item["brand"]])
        and ("min_price" not in wanted or (item["price"] or -1) >= wanted["min_price"])
        and ("max_price" not in wanted or (item["price"] or 1e99) <= wanted["max_price"])
    }


def assert_same_answer(first, second):
    """Equal but for rounding, which may also swap items that tie."""
    for field in first.keys() - {"items", "request_id", "explanation"}:
        assert first[field] == second[field]
    assert first.keys() == second.keys()
    scores = {item["id"]: item["score"] for item in second["items"]}
    for one, other in zip(first["items"], second["items"], strict=True):
        assert abs(one["score"] - other["score"]) < 1e-4
        assert abs(one["score"] - scores.get(one["id"], second["items"][-1]["score"])) < 1e-4


def ids_of(answer):
    return [item["id"] for item in answer["items"]]

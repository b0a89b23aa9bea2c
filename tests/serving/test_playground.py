"""The playground, in Chromium."""

import shutil

import pytest
import tiny
from playwright.sync_api import expect, sync_playwright
from servers import serving

from hf_relatedness import RelatednessIndex, Responder, Strategy
from hf_relatedness.text.highlight import stretches

MARKUP = ["<script>window.ran=1</script>", "<img/src/onerror=window.ran=1>", "${window.ran=1}", "{{value}}"]
EDGES = [("dog", MARKUP[1], "pet"), *((word, "IsA", "pet") for word in ("puppy", "cat", "bone", "milk"))]


@pytest.fixture(scope="module")
def responder():
    tokenizer = tiny.word_tokenizer(["the", "a", "my", "dog", "pet", "puppy", "cat", "bone", "milk", "is", *MARKUP])
    model = tiny.model_for(tokenizer)
    index = RelatednessIndex.from_graph(EDGES)
    strategy = Strategy({"min_new_tokens": 10, "no_repeat_ngram_size": 1, "suppress_tokens": [tiny.PAD]})
    return Responder(model, tokenizer, index, strategy=strategy, max_new_tokens=10)


@pytest.fixture
def page(responder):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with serving(responder) as url, sync_playwright() as playwright:
        page, asked, errors = playwright.chromium.launch(executable_path=chromium).new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        expect.set_options(timeout=30_000)
        page.goto(url)
        yield page
    assert [address for address in asked if not address.startswith((url, "data:", "blob:"))] == []
    assert errors == []


def test_a_visit(page, responder):
    message = "my dog"
    page.get_by_label("Your message").fill(message)
    page.get_by_role("button", name="Send").click()
    plain, steered = page.locator("#plain .reply"), page.locator("#steered .reply")
    (alone,), (boosted,) = (own.reply([message]) for own in (responder.changed(index=None), responder))
    assert alone != boosted
    assert sum(markup in alone + boosted for markup in MARKUP) >= 3
    expect(plain).to_have_text(alone)
    expect(steered).to_have_text(boosted)

    reason = next(why for why in responder.explain(message, boosted) if len(why.path) == 2)
    page.locator("#steered").get_by_role("button", name=reason.word, exact=True).click()
    why = page.locator("#steered .why:visible")
    expect(why).to_contain_text(f"{reason.score:.2f}")
    expect(why.locator("svg text")).to_have_text(
        [MARKUP[1][:23] + "…", "IsA", "dog", "pet", reason.word], use_inner_text=False
    )
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_function("document.documentElement.scrollWidth <= 360")
    assert steered.bounding_box()["y"] > plain.bounding_box()["y"]

    page.get_by_label("off", exact=True).check()
    expect(steered).to_have_text(alone)
    expect(page.locator("#steered .boosted")).to_have_count(0)
    page.get_by_label("Your message").fill(code := f"my dog {MARKUP[0]}")
    page.get_by_role("button", name="Send").click()
    expect(plain).to_have_text(responder.changed(index=None).reply([code])[0])
    assert page.evaluate("window.ran") is None
    assert page.locator("#replies script, #replies img").count() == 0


def test_words_are_marked_whole_in_any_case_and_in_japanese():
    marked = stretches("Ice cream, iceberg, ICE. 子犬とPCが", ["ice", "ice cream", "子犬", "pc"])
    assert [piece for piece in marked if piece[1] is not None] == [("Ice cream", 1), ("ICE", 0), ("子犬", 2), ("PC", 3)]

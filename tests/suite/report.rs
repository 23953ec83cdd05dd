//! The report's page, in a browser.

use crate::support::{Scratch, assert_contains};

const SOURCE: &str = "\
static int square(int x) { return x * x; }
float sum(float *a, int n) {
  float total = 0; /* <b>bold</b> */
  for (int i = 0; i < n; i++) total += a[square(i)];
  return total;
}
int one(int x) { return square(x); }
";

/// The text of some elements once the page has opened at an address, and some keys have been pressed.
fn look(scratch: &Scratch, address: &str, keys: &str, selectors: &[&str]) -> Vec<String> {
    let script = format!(
        "<script>for (const key of {keys:?}) dispatchEvent(new KeyboardEvent('keydown', {{key}}));
         const texts = {selectors:?}.map((it) => [...document.querySelectorAll(it)].map((it) => it.textContent).join('|'));
         document.body.textContent = JSON.stringify([...texts, location.hash]);</script>"
    );
    scratch.write("probe.html", scratch.read("page.html").replace("</body>", &script));
    // The page is a local file, and the browser is to ask nothing of the network.
    let dom = scratch.run(&format!(
        "HOME=$PWD timeout 300 chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
         --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=browser --dump-dom \"file://$PWD/probe.html#{address}\""
    ));
    let body = dom.split_once("<body>").and_then(|it| it.1.split_once("</body>")).expect(&dom).0;
    serde_json::from_str(body).expect(body)
}

#[test]
fn the_page_shows_source_notes_and_graphs_and_follows_links_and_keys() {
    let scratch = Scratch::with(&[("a.c", SOURCE)]);
    scratch.run("firn batch a.c -g --run base && firn report base -o page.html");
    let selectors = ["#detail h2", "[aria-selected=true]", "#source", "#source b", "#source p", "#runs"];
    let seen = look(&scratch, "function=sum&stage=lower", "", &selectors);
    assert_eq!([&seen[0], &seen[1], &seen[3]], ["sum in a.c", "lower", ""]);
    assert_contains(&seen[2], "total += a[square(i)];");
    assert_contains(&seen[4], "loop not vectorized");
    assert_contains(&seen[5], "1 unit, 3 functions");

    let seen = look(&scratch, "function=sum&stage=lower", "jhgt", &["#listing svg text", "[data-theme=dark] h1"]);
    assert_contains(&seen[0], "Mul.nsw %0, %0");
    assert_eq!(seen[1..], ["Firn base", "#unit=a.c&amp;function=one&amp;stage=optimize&amp;graph=b0"]);

    scratch.run("firn batch a.c -g --run o1 -O1 && firn batch a.c -g --run calls --disable inline");
    scratch.run("firn report base o1 calls -o page.html");
    let seen = look(&scratch, "function=one&stage=inline", "", &["#runs circle", "#listing .added", "#facts"]);
    assert_eq!(seen[0].split('|').count(), 9);
    assert_contains(&seen[1], "Call @square");
    assert_contains(&seen[2], "2 changed, 1 added");
}

#[test]
fn line_tables_cannot_bring_other_files_into_the_page() {
    let scratch = Scratch::with(&[
        ("a.c", "#line 1 \"secret.txt\"\nint f(int x) { return x + 1; }"),
        ("secret.txt", "swordfish"),
    ]);
    let page = scratch.run("firn batch a.c -g >&2 && firn report default -o page.html && cat page.html");
    assert!(page.contains("secret.txt") && !page.contains("swordfish"));
}

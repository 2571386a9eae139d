//! The macro's own errors. Each case marks with `«` and `»` the tokens that its error must point at.

use super::generate;

#[track_caller]
fn assert_refused(options: &str, item: &str, message: &str) {
    let marked = format!("{options}{item}");
    let expected = &marked[marked.find('«').unwrap() + '«'.len_utf8()..marked.find('»').unwrap()];
    let [options, item] = [options, item].map(|source| source.replace(['«', '»'], ""));
    let error = generate(options.parse().unwrap(), &syn::parse_str(&item).unwrap()).unwrap_err();
    assert!(error.to_string().contains(message), "{item}: {error}");
    assert_eq!(error.span().source_text().as_deref(), Some(expected), "{item}");
}

#[track_caller]
fn assert_member_refused(member: &str, message: &str) {
    assert_refused("", &format!("impl Dog {{ {member} }}"), message);
}

fn generated(item: &str) -> String {
    generate(Default::default(), &syn::parse_str(item).unwrap()).unwrap().to_string()
}

#[test]
fn a_signature_that_cannot_be_called_is_refused_at_its_fault() {
    for (member, message) in [
        ("pub «async» fn f(&self) {}", "an async function"),
        ("pub fn f<'a, «T: Copy»>(&'a self, t: T) {}", "a generic function"),
        ("pub fn f(«self») {}", "a receiver other than"),
        ("pub fn f(«self: Box<Self>») {}", "a receiver other than"),
        ("pub fn f(&«'static» self) {}", "outlives the call"),
        ("pub fn f(a: &«'static» str) {}", "outlives the call"),
        ("pub fn f(a: «impl Into<String>») {}", "`impl Trait`"),
        ("pub fn f(a: &[«&str»]) {}", "a borrow inside"),
        ("pub fn f(a: Cursor<«'_»>) {}", "a borrow inside"),
        ("pub fn f(«#[cfg(unix)]» a: i32) {}", "a conditional parameter"),
        ("pub fn f(&self) -> Vec<«&str»> {}", "a borrow inside"),
        ("pub fn f(&self) -> Result<i32, «&str»> {}", "a borrow inside"),
        ("pub fn f(&self) -> «impl Iterator<Item = u8>» {}", "`impl Trait`"),
    ] {
        assert_member_refused(member, message);
        assert_member_refused(member, "#[reflect(skip)]");
    }
}

#[test]
fn a_wrong_mark_is_refused() {
    for (member, message) in [
        ("#[reflect(«skp»)] fn f() {}", "expected one of: name, skip, constructor, init"),
        ("#[reflect(skip, «init»)] fn f() {}", "conflicts"),
        (r#"#[reflect(skip, name = «"g"»)] fn f() {}"#, "nothing would be found"),
        (r#"#[reflect(name = «""»)] fn f() {}"#, "empty"),
        ("#[reflect(init)] fn f(«&self») {}", "takes nothing"),
        ("#[reflect(constructor)] «fn f() -> Cat» {}", "returns `Self`"),
        ("«#[reflect]» const N: i32 = 1;", "a constant"),
        (r#"pub fn f(a: &str) {} #[reflect(name = "f")] fn «g»(a: String) {}"#, "another member"),
        ("pub fn new() -> Self {} #[reflect(constructor)] fn «g»() -> Dog {}", "another member"),
    ] {
        assert_member_refused(member, message);
    }
}

#[test]
fn an_item_that_cannot_be_a_class_is_refused() {
    for (item, message) in [
        ("«fn f() {}»", "goes on a struct"),
        ("struct Dog<«'a»>(&'a str);", "a type that borrows"),
        ("impl Dog<«'_»> {}", "a type that borrows"),
        ("impl<T> Pet for «T» {}", "blanket"),
        ("struct Dog(#[reflect(superclass)] A, #[reflect(«superclass»)] B);", "one superclass"),
        ("struct Dog(«#[cfg(unix)]» A, pub B);", "needs a name"),
        (r#"struct Dog { pub a: A, «#[reflect(name = "a")] b: B» }"#, "another field"),
        ("enum Dog { «#[reflect]» A }", "a variant"),
        ("trait Pet: «Sized» {}", "`dyn Trait`"),
        ("trait Pet where Self: «Clone» {}", "`dyn Trait`"),
        ("trait Pet { «type Food;» }", "`dyn Trait`"),
        ("trait Pet { «fn new() -> Self»; }", "where Self: Sized"),
        (r#"impl Pet for Dog { #[reflect(name = «"g"»)] fn f(&self) {} }"#, "in its trait"),
    ] {
        assert_refused("", item, message);
    }
    assert_refused("«skip»", "struct Dog;", "expected `name` or `crate`");
    assert_refused(r#"name = «"A"»"#, "struct Dog<T>(T);", "cannot share a name");
    assert_refused(r#"name = «"A"»"#, "impl Pet for Dog {}", "name the class on its type");
}

#[test]
fn an_unsafe_function_is_never_exposed() {
    assert_member_refused("#[reflect] pub «unsafe» fn f() {}", "never exposed");
    for item in ["impl Dog", "impl Pet for Dog", "trait Pet"] {
        let public = if item == "impl Dog" { "pub" } else { "" };
        let members = format!("{public} unsafe fn risky(&self) {{}} {public} fn fine(&self) {{}}");
        let code = generated(&format!("{item} {{ {members} }}"));
        // That attribute is for the registry, and calls nothing.
        let code = code.replace("unsafe (link_section", "");
        assert!(code.contains("fine") && !code.contains("risky") && !code.contains("unsafe"));
    }
}

#[test]
fn the_item_survives_an_error_without_its_marks() {
    let item = "impl Dog { #[reflect(oops)] fn kept() { #[reflect] struct Inner; } }";
    let code = super::expand(Default::default(), item.parse().unwrap()).to_string();
    assert!(code.contains("compile_error") && code.contains("fn kept") && !code.contains("oops"));
    assert!(code.contains("[reflect] struct Inner"));
}

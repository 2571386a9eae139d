//! Calls with JSON.

use std::path::Path;

use mainspring_reflect::{Class, ClassDef, ErrorKind, MethodDef, Registry, Type, reflect};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::zoo::{Dog, Puppy};
use crate::{Outcome, assert_error, in_both_tiers, kind};

#[derive(Default, Deserialize, Serialize)]
struct Point {
    x: i32,
    y: i32,
}

#[derive(Default)]
struct Canvas {
    points: Vec<Point>,
}

#[reflect]
impl Canvas {
    pub fn plot(&mut self, point: Point, more: &[Point]) -> &[Point] {
        self.points.extend([point].into_iter().chain(more.iter().map(|p| Point { ..*p })));
        &self.points
    }

    pub fn find(&self, name: Option<&str>) -> Option<&Point> {
        name.and(self.points.first())
    }

    pub fn extension(path: &Path) -> Option<&str> {
        path.extension()?.to_str()
    }

    pub fn scale(factor: f32, by: f32) -> f32 {
        factor / by
    }

    pub fn biggest(letter: char, limit: u64) -> (char, u64) {
        (letter, limit)
    }

    pub fn give_away(&mut self) -> Dog {
        self.points.clear();
        Dog::new("Rex")
    }

    pub fn take(_dog: Dog) {}

    pub fn pick(_: i32) -> &'static str {
        "i32"
    }

    #[reflect(name = "pick")]
    pub fn pick_long(_: u64) -> &'static str {
        "u64"
    }

    #[reflect(name = "pick")]
    pub fn pick_float(_: f64) -> &'static str {
        "f64"
    }

    #[reflect(name = "pick")]
    pub fn pick_text(_: &str) -> &'static str {
        "string"
    }

    #[reflect(name = "pick")]
    pub fn pick_point(_: Point) -> &'static str {
        "Point"
    }

    #[reflect(name = "pick")]
    pub fn pick_list(_: Vec<i32>) -> &'static str {
        "Vec"
    }

    #[reflect(name = "pick")]
    fn pick_private(_: bool) {}
}

#[test]
fn arguments_and_results_pass_by_position_or_by_name() -> Outcome {
    in_both_tiers::<Canvas>(|class| {
        let mut canvas = Canvas::default();
        let mut call = |name, args| class.invoke_json(&mut canvas, name, &args);
        let (a, b) = (json!({"x": 1, "y": 2}), json!({"x": 3, "y": 4}));
        assert_eq!(call("plot", json!([a, [b]]))?, json!([a, b]));
        assert_eq!(call("find", json!({"name": "first"}))?, a);
        assert_eq!(call("find", json!([null]))?, Json::Null);
        assert_eq!(call("extension", json!(["a/b.log"]))?, "log");
        assert_eq!(call("scale", json!({"by": 10, "factor": 1.0}))?, json!(0.1));
        assert_eq!(call("biggest", json!(["a", 40.0]))?, json!(["a", 40]));
        assert_eq!(call("biggest", json!(["é", u64::MAX]))?, json!(["é", u64::MAX]));
        Ok(())
    })
}

#[test]
fn an_object_is_made_and_its_inherited_methods_called() -> Outcome {
    let class = Class::of::<Puppy>()?;
    let mut puppy = class.new_instance_json(&Json::Null)?;
    assert_eq!(class.invoke_json(&mut puppy, "eat", &json!(["milk", 2]))?, 2);
    assert_eq!(class.invoke_json(&mut puppy, "rename", &json!(["Bit"]))?, Json::Null);
    assert_eq!(class.invoke_json(&puppy, "greet", &json!([]))?, "I am Bit");
    let message = r#"Dog.eat expects usize for `times`, but got "2""#;
    assert_error(
        class.invoke_json(&mut puppy, "eat", &json!(["milk", "2"])),
        ErrorKind::ArgType,
        message,
    );
    assert_eq!(kind(class.invoke_json((), "greet", &json!([]))), ErrorKind::NoReceiver);
    Ok(())
}

#[test]
fn the_most_direct_overload_is_chosen() -> Outcome {
    let class = Class::of::<Canvas>()?;
    let pick = |arg: Json| class.invoke_json((), "pick", &json!([arg]));
    let cases = [
        (json!(1), "i32"),
        (json!(1_u64 << 40), "u64"),
        (json!(-(1_i64 << 40)), "f64"),
        (json!(1.0), "f64"),
        (json!("1"), "string"),
        (json!({"x": 1, "y": 2}), "Point"),
        (json!([1, 2, 3]), "Vec"),
    ];
    for (arg, expected) in cases {
        assert_eq!(pick(arg)?, expected);
    }
    // serde reads a struct from an array too.
    assert_eq!(kind(pick(json!([1, 2]))), ErrorKind::Ambiguous);
    Ok(())
}

#[test]
fn private_members_are_out_of_reach_and_go_unmentioned() -> Outcome {
    let error = Class::of::<Canvas>()?.invoke_json((), "pick", &json!([true])).unwrap_err();
    assert!(error.to_string().starts_with("Canvas.pick has no overload for [true]: Canvas.pick("));
    assert!(!error.to_string().contains("bool"));

    let (class, dog) = (Class::of::<Dog>()?, Dog::new("Rex"));
    let result = class.invoke_json(&dog, "secret", &Json::Null);
    assert_error(result, ErrorKind::NoSuchMember, "Dog has no method `secret`");
    assert_eq!(kind(class.new_instance_json(&json!([7]))), ErrorKind::ArgType);
    let mut secret = class.declared_method("secret", &[])?;
    assert_eq!(kind(secret.invoke_json(&dog, &Json::Null)), ErrorKind::Access);
    secret.set_accessible(true);
    assert_eq!(secret.invoke_json(&dog, &Json::Null)?, 2);
    Ok(())
}

#[test]
fn bad_json_is_refused_with_its_cause_before_anything_runs() -> Outcome {
    let (class, mut canvas) = (Class::of::<Canvas>()?, Canvas { points: vec![Point::default()] });
    assert_error(
        class.invoke_json(&mut canvas, "scale", &json!({"factr": 1})),
        ErrorKind::ArgCount,
        "Canvas.scale(factor: f32, by: f32) has no parameter `factr`; did you mean `factor`?",
    );
    let mut refused = |name, args, kind, problem: &str| {
        let result = class.invoke_json(&mut canvas, name, &args);
        assert_error(result, kind, &format!("Canvas.{name} {problem}"));
    };
    let (count, ty, form) = (ErrorKind::ArgCount, ErrorKind::ArgType, ErrorKind::Json);
    let lacks_y = r#"expects Point for `point`, but got {"x":1}: missing field `y`"#;
    refused("plot", json!([{"x": 1}, []]), ty, lacks_y);
    refused("biggest", json!(["a", -1]), ty, "expects u64 for `limit`, but got -1");
    refused("biggest", json!(["a", 1.5]), ty, "expects u64 for `limit`, but got 1.5");
    refused("biggest", json!(["ab", 1]), ty, r#"expects char for `letter`, but got "ab""#);
    refused("scale", json!(["1", 1]), ty, r#"expects f32 for `factor`, but got "1""#);
    refused("scale", json!([1]), count, "takes 2 arguments (factor: f32, by: f32), but got 1");
    refused("scale", json!({"factor": 1}), count, "needs `by`");
    refused("scale", json!(1), form, "takes an array or an object, but got 1");
    refused("take", json!([{}]), form, "takes Dog for `_dog`, which has no JSON form");
    refused("give_away", json!([]), form, "was not called: its result, Dog, has no JSON form");
    refused(
        "scale",
        json!([1, 0]),
        ErrorKind::ResultType,
        "ran, but its result is not JSON: it is inf",
    );
    assert_eq!(kind(class.invoke_json((), "scale", &json!([1e300, 1]))), ty);
    assert_eq!(kind(class.invoke_json((), "biggest", &json!(["a", 1e17]))), ty);
    assert_eq!(canvas.points.len(), 1);
    Ok(())
}

#[test]
fn a_closure_takes_and_gives_json_itself() -> Outcome {
    let echo = MethodDef::new_static("echo", |call| Ok(call.take_arg(0)?));
    let echo = echo.param("any", Type::of::<Json>()).returns(Type::of::<Json>());
    let class = Registry::new().define(ClassDef::new("Echo").method(echo))?;
    assert_eq!(class.invoke_json((), "echo", &json!([{"a": [1]}]))?, json!({"a": [1]}));
    Ok(())
}

#[derive(serde::Deserialize)]
enum Speed {
    Slow,
}

struct Fan;

#[reflect]
impl Fan {
    pub fn spin(_speed: Speed) {}
}

#[test]
fn an_error_shows_an_arguments_control_characters_as_escapes() -> Outcome {
    let error = Class::of::<Fan>()?.invoke_json((), "spin", &json!(["\x1b[2J\u{9b}"])).unwrap_err();
    let message = concat!(
        r#"Fan.spin expects Speed for `_speed`, but got "\u001b[2J\u{9b}": "#,
        r"unknown variant `\u{1b}[2J\u{9b}`, expected `Slow`",
    );
    assert_eq!(error.to_string(), message);
    Ok(())
}

#[derive(Deserialize)]
struct Entry {
    title: &'static str,
}

type Bytes = Option<&'static [u8]>;

struct Menu;

#[reflect]
impl Menu {
    pub fn count(labels: Vec<&'static str>) -> usize {
        labels.len()
    }

    pub fn length(pair: (u8, &'static str), entry: &Entry, bytes: Bytes) -> usize {
        pair.1.len() + entry.title.len() + bytes.map_or(0, <[u8]>::len)
    }

    pub fn bits(single: f32) -> u32 {
        single.to_bits()
    }
}

#[test]
fn a_parameter_that_holds_static_text_compiles_and_is_refused_as_json() -> Outcome {
    let class = Class::of::<Menu>()?;
    assert_eq!(class.invoke_json((), "count", &json!([[]]))?, 0);
    assert_eq!(kind(class.invoke_json((), "count", &json!([["open"]]))), ErrorKind::ArgType);
    Ok(())
}

#[test]
fn an_f32_is_rounded_only_once() -> Outcome {
    let bits = Class::of::<Menu>()?.invoke_json((), "bits", &json!([7.038531e-26]))?;
    assert_eq!(bits, 7.038531e-26_f32.to_bits());
    Ok(())
}

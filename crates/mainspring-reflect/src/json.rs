//! Calls whose arguments and results are JSON.

use std::iter;
use std::panic::{self, AssertUnwindSafe};

use serde_json::{Number, Value as Json};

use crate::call::lend;
use crate::define::Projection;
use crate::error::list;
use crate::value::RustType;
use crate::{Class, ClassKind, Constructor, Error, ErrorKind, Method, Object, Param, Type, Value};

impl Class {
    /// Calls the public method `name` as [`Method::invoke_json`] does, choosing among overloads.
    ///
    /// The overload is the one that takes `args` most directly. A whole number prefers `i32`, then
    /// the other integers, then `f64` and `f32`; a string prefers a string to a `char`; and all
    /// prefer these to a type that deserialises from them.
    ///
    /// ```
    /// use mainspring_reflect::{Class, reflect};
    /// use serde_json::json;
    ///
    /// struct View {
    ///     line: usize,
    /// }
    ///
    /// #[reflect]
    /// impl View {
    ///     pub fn go_to(&mut self, line: usize) -> usize {
    ///         std::mem::replace(&mut self.line, line)
    ///     }
    /// }
    ///
    /// let (class, mut view) = (Class::of::<View>()?, View { line: 1 });
    /// assert_eq!(class.invoke_json(&mut view, "go_to", &json!([40]))?, 1);
    /// assert_eq!(class.invoke_json(&mut view, "go_to", &json!({ "line": 2 }))?, 40);
    /// # Ok::<(), mainspring_reflect::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Method::invoke_json`], and if no overload takes `args` or two do equally well.
    pub fn invoke_json<'a>(
        &self,
        receiver: impl Into<Value<'a>>,
        name: &str,
        args: &Json,
    ) -> Result<Json, Error> {
        self.initialise()?;
        let (receiver, overloads) = (receiver.into(), self.overloads(name));
        if overloads.is_empty() {
            let error = self.no_method_named(name, self.methods().iter().map(Method::name));
            return Err(error.and(self.other_class_of(&receiver)));
        }
        let (method, values) = choose(self, &Vec::from_iter(&overloads), args)?;
        // Several may have its signature, of which a lookup knows the right one.
        let params: Vec<_> = method.params().iter().map(|param| param.ty().clone()).collect();
        self.method(name, &params)?.call_json(receiver, values)
    }

    /// Advice for one who looked in an interface for a method of the type behind `receiver`.
    fn other_class_of(&self, receiver: &Value<'_>) -> Option<String> {
        if self.kind() != ClassKind::Interface {
            return None;
        }
        match self.registry().read().concrete(receiver.as_ref()) {
            Ok(concrete) => Some(format!(
                "look in the receiver's own class, {}, which `Class::of_value` gives",
                concrete.ty().name()
            )),
            Err(why) => why.remedy(),
        }
    }

    /// Makes an instance with the public constructor that takes `args` most directly, as
    /// [`invoke_json`](Self::invoke_json) chooses a method.
    ///
    /// # Errors
    ///
    /// As [`invoke_json`](Self::invoke_json), and if the class is abstract.
    pub fn new_instance_json(&self, args: &Json) -> Result<Object, Error> {
        self.initialise()?;
        self.check_concrete()?;
        let constructors = self.constructors();
        if constructors.is_empty() {
            let message = format!("{self} has no public constructor");
            return Err(Error::new(ErrorKind::NoSuchMember, message));
        }
        let overloads: Vec<_> = constructors.iter().map(|constructor| &constructor.0).collect();
        let (method, values) = choose(self, &overloads, args)?;
        Constructor::new(method.clone()).new_instance(values)
    }
}

impl Method {
    /// Calls the method with `args`: an array in the order of the parameters, an object by their
    /// names, or null for none.
    ///
    /// A parameter may be a scalar, a string or, in Rust code, of any type that is `Deserialize`;
    /// the result likewise, with `Serialize`. `()` and `None` are null. No string is read as a
    /// number, nor a fraction as an integer.
    ///
    /// # Errors
    ///
    /// As [`invoke`](Self::invoke). If the result's type has no JSON form, no call is made.
    pub fn invoke_json<'a>(
        &self,
        receiver: impl Into<Value<'a>>,
        args: &Json,
    ) -> Result<Json, Error> {
        let current = self.renewed()?;
        let method = current.as_ref().unwrap_or(self);
        method.check_access()?;
        method.call_json(receiver.into(), method.read_args(args)?.1)
    }

    fn call_json(&self, mut receiver: Value<'_>, mut args: Vec<Value<'_>>) -> Result<Json, Error> {
        let (callee, returns) = (self.callee(), self.returns());
        if callee.def.to_json.is_none() && !returns.is_built_in() && *returns != Type::of::<Json>()
        {
            let problem = format!("was not called: its result, {returns}, has no JSON form");
            return Err(callee.error(ErrorKind::Json, problem));
        }
        let receiver = if matches!(receiver, Value::Unit) { Value::Unit } else { receiver.lend() };
        let result = self.invoke(receiver, lend(&mut args, self.params()))?;
        guarded(|| self.write(&result)).map_err(|cause| {
            callee.error(ErrorKind::ResultType, format!("ran, but its result is not JSON: {cause}"))
        })
    }

    fn write(&self, result: &Value<'_>) -> Result<Json, String> {
        let target = result.as_ref();
        let float = |x: f64| Number::from_f64(x).map(Json::Number).ok_or(format!("it is {x}"));
        if let (Some(write), Ok(declared)) =
            (self.callee().def.to_json, self.returns().rust_or_name())
            && !matches!(result, Value::None)
        {
            // An override may return a subtype.
            let path = self.callee().registry.path(target.state().ty(), declared);
            let upcast = path.and_then(|path| path.get(target.state()));
            return write(upcast.unwrap_or(target)).map_err(|error| error.to_string());
        }
        match Value::copy(target) {
            _ if matches!(result, Value::None) || result.cast::<()>().is_some() => Ok(Json::Null),
            Some(Value::Bool(truth)) => Ok(truth.into()),
            Some(Value::Char(letter)) => Ok(letter.to_string().into()),
            Some(Value::String(text)) => Ok(text.into()),
            // By way of its digits, so that 0.1 does not become 0.10000000149011612.
            Some(Value::F32(x)) => float(x.to_string().parse().unwrap_or(x.into())),
            Some(Value::F64(x)) => float(x),
            copy => {
                let integer = copy.and_then(|copy| Number::from_i128(copy.integer()?.0));
                let json = integer.map(Json::Number).or_else(|| result.cast::<Json>().cloned());
                json.ok_or_else(|| format!("it is {}", result.describe()))
            }
        }
    }

    /// The arguments, and how far they were from the parameters' types.
    fn read_args(&self, args: &Json) -> Result<(usize, Vec<Value<'static>>), Error> {
        let (mut distance, mut values) = (0, Vec::new());
        for (json, param) in iter::zip(self.in_order(args)?, self.params()) {
            let rank = PREFERRED.iter().position(|ty| ty == param.ty());
            distance += rank.unwrap_or(PREFERRED.len());
            // `1.0` is an integer only if nothing else takes it.
            if json.is_f64() && rank.is_some() && ![Type::F32, Type::F64].contains(param.ty()) {
                distance += PREFERRED.len();
            }
            values.push(self.read(json, param)?);
        }
        Ok((distance, values))
    }

    fn in_order<'j>(&self, args: &'j Json) -> Result<Vec<&'j Json>, Error> {
        let (callee, names) = (self.callee(), self.params().iter().map(Param::name));
        let in_order = match args {
            Json::Null => Vec::new(),
            Json::Array(args) => args.iter().collect(),
            Json::Object(args) => {
                if let Some(key) = args.keys().find(|key| names.clone().all(|name| name != *key)) {
                    let problem = format!("{callee}({}) has no parameter", list(self.params()));
                    return Err(Error::unknown(ErrorKind::ArgCount, problem, key, names));
                }
                let lacks = |name| callee.error(ErrorKind::ArgCount, format!("needs `{name}`"));
                names
                    .map(|name| args.get(name).ok_or_else(|| lacks(name)))
                    .collect::<Result<_, _>>()?
            }
            other => {
                let problem = format!("takes an array or an object, but got {}", brief(other));
                return Err(callee.error(ErrorKind::Json, problem));
            }
        };
        callee.check_count(in_order.len()).map(|()| in_order)
    }

    fn read(&self, json: &Json, param: &Param) -> Result<Value<'static>, Error> {
        let (name, ty) = (param.name(), param.ty());
        let wrong = |cause: &str| {
            let problem = format!("expects {ty} for `{name}`, but got {}{cause}", brief(json));
            self.callee().error(ErrorKind::ArgType, problem)
        };
        match (param.from_json, ty.rust_or_name()) {
            _ if json.is_null() && param.slot.is_some_and(|slot| slot.passing.is_optional()) => {
                Ok(Value::None)
            }
            (Some(read), _) => guarded(|| read(json).map_err(|error| error.to_string()))
                .map(Value::Object)
                .map_err(|cause| wrong(&format!(": {}", excerpt(&cause, 200)))),
            (None, Ok(rust)) if rust.is_built_in() => built_in(json, rust).ok_or_else(|| wrong("")),
            (None, Ok(rust)) if rust.is::<Json>() => Ok(Value::new(json.clone())),
            _ => {
                let problem = format!("takes {ty} for `{name}`, which has no JSON form");
                Err(self.callee().error(ErrorKind::Json, problem))
            }
        }
    }
}

/// The built-in types, in the order in which a value that fits several prefers them.
#[rustfmt::skip]
const PREFERRED: &[Type] = &[
    Type::UNIT, Type::BOOL, Type::STRING, Type::CHAR, Type::I32, Type::I64, Type::ISIZE, Type::U32,
    Type::U64, Type::USIZE, Type::I16, Type::U16, Type::I8, Type::U8, Type::F64, Type::F32,
];

fn built_in(json: &Json, ty: &RustType) -> Option<Value<'static>> {
    match json {
        Json::Null => ty.is::<()>().then_some(Value::Unit),
        Json::Bool(truth) => ty.is::<bool>().then_some(Value::Bool(*truth)),
        Json::String(text) if ty.is::<char>() => text.parse().ok().map(Value::Char),
        Json::String(text) => ty.is::<String>().then(|| text.clone().into()),
        Json::Number(number) => match (number.as_i128(), number.as_f64()?) {
            (Some(integer), _) => Value::from_integer(integer, [integer; 2], ty),
            (None, x) if ty.is::<f32>() => {
                // By way of its digits, since rounding twice can give the float next to the right one.
                x.to_string().parse().ok().filter(|x: &f32| x.is_finite()).map(Value::F32)
            }
            (None, x) if ty.is::<f64>() => Some(Value::F64(x)),
            // Beyond 2^53, its digits may have been rounded.
            (None, x) if x.fract() == 0.0 && x.abs() < 2_f64.powi(53) => {
                Value::from_integer(x as i128, [x as i128; 2], ty)
            }
            (None, _) => None,
        },
        _ => None,
    }
}

/// The overload that takes `args` most directly, and its arguments.
fn choose<'m>(
    class: &Class,
    overloads: &[&'m Method],
    args: &Json,
) -> Result<(&'m Method, Vec<Value<'static>>), Error> {
    let (mut fits, mut errors) = (Vec::new(), Vec::new());
    for &method in overloads {
        match method.read_args(args) {
            Ok((distance, values)) => fits.push((distance, method, values)),
            Err(error) => errors.push(error),
        }
    }
    let nearest = fits.iter().map(|fit| fit.0).min();
    fits.retain(|fit| Some(fit.0) == nearest);
    let refuse = |kind, problem, methods: &[&Method]| {
        let (name, args, methods) = (overloads[0].name(), brief(args), list(methods));
        Err(Error::new(kind, format!("{class}.{name} has {problem} for {args}: {methods}")))
    };
    let rivals: Vec<_> = fits.iter().map(|fit| fit.1).collect();
    let differ = |pair: &[&Method]| !pair[0].callee().def.has_signature_of(pair[1].callee().def);
    if rivals.windows(2).any(differ) {
        return refuse(ErrorKind::Ambiguous, "several overloads", &rivals);
    }
    // An overload with the right number of parameters is the one that was meant.
    if errors.iter().any(|error| error.kind() != ErrorKind::ArgCount) {
        errors.retain(|error| error.kind() != ErrorKind::ArgCount);
    }
    match (fits.pop(), errors.len()) {
        (Some((_, method, values)), _) => Ok((method, values)),
        (None, 1) => Err(errors.remove(0)),
        _ if errors.iter().all(|error| error.kind() == errors[0].kind()) => {
            refuse(errors[0].kind(), "no overload", overloads)
        }
        _ => refuse(ErrorKind::ArgType, "no overload", overloads),
    }
}

/// Runs a user's `Serialize` or `Deserialize`, which is no more trusted than a body is.
fn guarded<T>(convert: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    let converted = panic::catch_unwind(AssertUnwindSafe(convert));
    converted
        .unwrap_or_else(|payload| Err(Error::panicked("its conversion", &*payload).to_string()))
}

/// As much of `json` as suits a message.
fn brief(json: &Json) -> String {
    excerpt(&json.to_string(), 60)
}

/// The start of `text`, which is the caller's, with nothing in it that a terminal would obey.
fn excerpt(text: &str, limit: usize) -> String {
    let mut excerpt = String::new();
    for (index, letter) in text.chars().enumerate() {
        match letter {
            _ if index == limit => return excerpt + "…",
            _ if letter.is_control() => excerpt.extend(letter.escape_debug()),
            _ => excerpt.push(letter),
        }
    }
    excerpt
}

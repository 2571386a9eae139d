//! One call into each library. `cargo xtask package` builds this outside the checkout.

use std::error::Error;
use std::fs::File;

use mainspring::{Mode, RunLoop};
use mainspring_heap::{Gc, Trace};
use mainspring_jni as _;
use mainspring_reflect::{Class, reflect};
use mainspring_terminal as _;

#[derive(Trace)]
struct Greeter {
    name: String,
}

#[reflect]
impl Greeter {
    pub fn greet(&self) -> String {
        format!("Hello, {}", self.name)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let main = RunLoop::<String>::new()?;
    let recorder = main.record(100)?;
    let greet = Class::for_name("Greeter")?.method("greet", &[])?;
    let greeter = Gc::new(Greeter { name: "world".to_owned() });
    main.post(move |said, _| {
        *said = greet.invoke(&*greeter, ()).and_then(|it| it.take()).expect("it can be called");
    })?;

    let mut said = String::new();
    main.run_in(&mut said, Mode::DEFAULT)?;
    assert_eq!(said, "Hello, world");
    Ok(mainspring_inspect::write_trace(File::create("trace.json")?, &[recorder.read()])?)
}

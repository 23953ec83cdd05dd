//! An analysis that reads other functions. It marks each call with how many stores and calls its callee has, and the
//! marks show in the text form and in `firn diff`.
//!
//! ```text
//! cargo run --example callee_effects -- examples/corpus/queens.ll
//! ```

use firn::{
    Compiler, Graph, NodeData, Op, Options, Pass, Plugin, Stage, StoredComponent,
    bevy_ecs::{self, component::Component},
};

/// On a call: how many effects its callee has, plus one. It is 0 if the callee is not known.
#[derive(Component, Default)]
struct Effects(u64);

impl StoredComponent for Effects {
    const NAME: &'static str = "effects";
    const IS_SHOWN: bool = true;

    fn to_bits(&self) -> u64 {
        self.0
    }

    fn from_bits(bits: u64) -> Effects {
        Effects(bits)
    }
}

const COUNT_EFFECTS: Pass =
    Pass::new("count-effects", "Marks calls with their callees' effects", || firn::system(count));

fn count(graph: Graph, mut effects: NodeData<Effects>) {
    for call in graph.nodes() {
        if let Some(callee) = graph.callee(call) {
            let found = callee.view().nodes().filter(|node| [Op::STORE, Op::CALL].contains(&node.op())).count();
            *effects.of(call) = Effects(found as u64 + 1);
        }
    }
}

fn main() -> firn::Result<()> {
    let plugin = Plugin::new().stored_component::<Effects>().pass(Stage::Optimize, COUNT_EFFECTS);
    let compiler = Compiler::with_plugin(Options::default(), plugin)?;
    for path in std::env::args_os().skip(1) {
        print!("{}", compiler.graphs(&compiler.read(path)?, Stage::Optimize)?.to_text()?);
    }
    Ok(())
}

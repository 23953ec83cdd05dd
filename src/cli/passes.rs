//! `firn passes`.

use clap::Args;
use serde_json::{Value, json};

use super::{Exit, exit_status, options::Common, print};
use crate::{
    ir::{Level, Pass, RuleSet},
    pipeline::table::{MERGE_TWINS, PLACEMENT, PROVIDERS, RULE_SETS, Stage, VALUE_NUMBERING},
};

const ON_DEMAND: &str = "on demand";

#[derive(Args)]
pub struct Passes {
    /// List the local rules too, which `--disable` also takes
    #[arg(long)]
    rules: bool,
}

impl Passes {
    pub fn run(self, common: &Common) -> Exit {
        if common.json {
            let passes = Vec::from_iter(table().map(|(stage, pass)| describe(stage, pass)));
            let set = |set: &RuleSet| json!({"name": set.name, "from": level(set.level), "summary": set.summary, "rules": rule_names(set)});
            print::json(&json!({"passes": passes, "rule_sets": Vec::from_iter(RULE_SETS.iter().map(set))}))?;
            return exit_status(true);
        }
        let rows = table().map(|(stage, pass)| [stage, pass.name, level(pass.level), pass.summary].map(String::from));
        print::line(print::table(["stage", "pass", "from", "what it does"], rows))?;

        let options = table().flat_map(|(_, pass)| pass.options.iter().map(move |option| (pass.name, option)));
        let options =
            options.map(|(pass, it)| [format!("{pass}.{}", it.name), it.default.to_string(), it.summary.into()]);
        let options = std::collections::BTreeSet::from_iter(options);
        print::line(format_args!("\n{}", print::table(["option", ">default", "meaning"], options)))?;

        let rules = |set| if self.rules { rule_names(set).join(" ") } else { rule_names(set).len().to_string() };
        let sets = RULE_SETS.iter().map(|set| [set.name.into(), level(set.level).into(), rules(set)]);
        let sets = sets
            .chain([VALUE_NUMBERING, MERGE_TWINS].map(|name| [name.into(), level(Level::O1).into(), String::new()]));
        print::line(format_args!("\n{}", print::table(["as nodes are built", "from", "rules"], sets)))?;
        exit_status(true)
    }
}

fn table() -> impl Iterator<Item = (&'static str, &'static Pass)> {
    let scheduled =
        Stage::ALL.into_iter().flat_map(|stage| stage.passes().iter().map(move |pass| (stage.name(), pass)));
    scheduled.chain(PROVIDERS.iter().chain([&PLACEMENT]).map(|pass| (ON_DEMAND, pass)))
}

fn level(level: Level) -> &'static str {
    match level {
        Level::O0 => "required",
        Level::O1 => "-O1",
        Level::O2 => "-O2",
        Level::O3 => "-O3",
    }
}

fn rule_names(set: &RuleSet) -> Vec<&'static str> {
    set.rules.iter().map(|rule| rule.reason.rule).collect()
}

fn describe(stage: &str, pass: &Pass) -> Value {
    let names = |state: crate::ir::State| Vec::from_iter(state.iter_names().map(|(name, _)| name));
    let options = pass.options.iter().map(|it| json!({"name": it.name, "default": it.default, "summary": it.summary}));
    json!({
        "stage": stage, "name": pass.name, "from": level(pass.level), "summary": pass.summary,
        "requires": names(pass.requires), "preserves": names(pass.preserves), "establishes": names(pass.establishes),
        "options": Vec::from_iter(options),
    })
}

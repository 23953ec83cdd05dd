//! How a round compiles its programs.

use firn_schema::Settings;

use super::Culprit;
use crate::{
    ir::{Level, Pass},
    pipeline::{
        Options,
        table::{RULE_SETS, Stage},
    },
    testing::{early_passes, generate::choices::Choices},
};

/// Some passes in any order, and then all stages.
#[derive(Clone)]
pub struct Treatment {
    pub passes: Vec<Pass>,
    pub options: Options,
}

impl Treatment {
    pub fn pick(choices: &mut Choices) -> Treatment {
        let (all, mut settings) = (early_passes(), Settings::default());
        settings.level = choices.weighted(&[(1, 0), (1, 1), (8, 2), (2, 3)]);
        if choices.one_in(2) {
            let optional = Stage::ALL.into_iter().flat_map(Stage::passes).filter(|pass| pass.level > Level::O0);
            let sets = RULE_SETS.iter().filter(|set| set.level > Level::O0).map(|set| set.name);
            let names = optional.map(|pass| pass.name).chain(sets);
            settings.disabled = names.filter(|_| choices.one_in(10)).map(String::from).collect();
            let rules = RULE_SETS.iter().flat_map(|set| set.rules).map(|rule| rule.reason.rule);
            settings.disabled.extend(rules.filter(|_| choices.one_in(30)).map(String::from));
        }
        for (pass, option) in all.iter().flat_map(|pass| pass.options.iter().map(move |option| (pass.name, option))) {
            if choices.one_in(4) {
                let value = option.default * choices.pick(&[0, 1, 2, 8, 16]) / 4;
                settings.assignments.push(format!("{pass}.{}={value}", option.name));
            }
        }
        // A plugin's passes are the least tried, and see more when they come first.
        let own = Vec::from_iter(all.iter().copied().filter(|pass| pass.is_plugins));
        let pick = |choices: &mut Choices| {
            let pool = if !own.is_empty() && choices.one_in(3) { &own } else { &all };
            choices.pick(pool)
        };
        let count = choices.pick(&[0, 0, 1, 3, 8, 16]);
        let options = Options::new(settings).expect("the names are from the tables");
        Treatment { passes: (0..count).map(|_| pick(choices)).collect(), options }
    }

    /// `None` if the culprit cannot be left out.
    pub fn without(&self, culprit: &Culprit) -> Option<Treatment> {
        let names = [culprit.rule, culprit.pass].into_iter().filter(|_| !culprit.rule.is_empty());
        names.filter(|&name| !self.options.settings().disabled.iter().any(|it| it == name)).find_map(|name| {
            let mut settings = self.options.settings().clone();
            settings.disabled.push(name.into());
            let passes = self.passes.iter().copied().filter(|pass| pass.name != name).collect();
            Some(Treatment { passes, options: Options::new(settings).ok()? })
        })
    }

    /// As the comments of a file test.
    pub fn directives(&self) -> String {
        let Settings { level, disabled, assignments, .. } = self.options.settings();
        let passes = Vec::from_iter(self.passes.iter().map(|pass| pass.name.to_owned()));
        let lists = [("passes", &passes), ("disable", disabled), ("set", assignments)];
        let lines =
            lists.iter().filter(|it| !it.1.is_empty()).map(|(key, list)| format!("; {key}: {}\n", list.join(", ")));
        format!("; level: {level}\n; rules: all\n") + &String::from_iter(lines)
    }
}

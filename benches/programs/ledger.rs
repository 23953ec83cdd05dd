//! Parses a random ledger and reports on it: iterators over text, hash tables, trees and sorted vectors.

use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Deposit,
    Withdrawal,
    Fee,
}

struct Entry<'a> {
    day: u32,
    account: &'a str,
    kind: Kind,
    cents: i64,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Entry<'a>> {
        let mut fields = line.split(',').map(str::trim);
        let (day, account) = (fields.next()?.parse().ok()?, fields.next()?);
        let kind = match fields.next()? {
            "deposit" => Kind::Deposit,
            "withdrawal" => Kind::Withdrawal,
            "fee" => Kind::Fee,
            _ => return None,
        };
        let digits = fields.next()?.chars().filter_map(|character| character.to_digit(10));
        Some(Entry { day, account, kind, cents: digits.fold(0, |cents, digit| 10 * cents + i64::from(digit)) })
    }

    fn change(&self) -> i64 {
        if self.kind == Kind::Deposit { self.cents } else { -self.cents }
    }
}

fn random_ledger(mut state: u64, lines: usize) -> String {
    let mut below = move |limit: u64| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state % limit
    };
    let line = || {
        let account: String = (0..4).map(|_| char::from(b'a' + below(7) as u8)).collect();
        let kind = ["deposit", "withdrawal", "fee", "deposit", "void"][below(5) as usize];
        format!("{}, {account}, {kind}, {}.{:02}\n", below(365), below(900), below(100))
    };
    std::iter::repeat_with(line).take(lines).collect()
}

fn richest<'a>(entries: &[Entry<'a>]) -> Vec<(&'a str, i64)> {
    let mut balances = HashMap::new();
    entries.iter().for_each(|entry| *balances.entry(entry.account).or_insert(0) += entry.change());
    let mut balances: Vec<_> = balances.into_iter().collect();
    balances.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(b.0)));
    balances.into_iter().take(2).collect()
}

fn best_week(entries: &[Entry]) -> Option<i64> {
    let mut days = BTreeMap::new();
    for entry in entries {
        *days.entry((entry.day, entry.kind)).or_insert(0) += entry.change();
    }
    (0..358).map(|day| days.range((day, Kind::Deposit)..(day + 7, Kind::Deposit)).map(|(_, sum)| sum).sum()).max()
}

fn busy_accounts(entries: &mut [Entry]) -> usize {
    entries.sort_by_key(|entry| entry.day);
    let (fees, others): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.kind == Kind::Fee);
    let charged: HashSet<_> = fees.iter().map(|entry| (entry.day / 30, entry.account)).collect();
    others.iter().filter(|entry| charged.contains(&(entry.day / 30, entry.account))).count()
}

fn main() {
    let ledger = random_ledger(88172645463325252, 60_000);
    for round in 0..16 {
        let mut entries: Vec<Entry> = ledger.lines().skip(100 * round).filter_map(Entry::parse).collect();
        let (richest, week) = (richest(&entries), best_week(&entries));
        println!("{} {richest:?} {week:?} {}", entries.len(), busy_accounts(&mut entries));
    }
}

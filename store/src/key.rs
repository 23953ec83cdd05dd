//! The names of records in the table. The first byte tells their kind.

use firn_schema::Digest;

pub(crate) const SNAPSHOTS: &[u8] = b"s";
pub(crate) const MEMOS: &[u8] = b"m";
pub(crate) const RUNS: &[u8] = b"r";
pub(crate) const UNITS: &[u8] = b"u";

pub(crate) type Key = Vec<u8>;

/// The key of a snapshot or a memo.
pub(crate) type HashedKey = [u8; 1 + size_of::<Digest>()];

/// Whether keys that start like this are of snapshots or memos.
pub(crate) fn is_hashed(prefix: &[u8]) -> bool {
    prefix.starts_with(SNAPSHOTS) || prefix.starts_with(MEMOS)
}

pub(crate) fn as_hashed(key: &[u8]) -> Option<HashedKey> {
    key.try_into().ok().filter(|_| is_hashed(key))
}

pub(crate) fn snapshot(address: Digest) -> Key {
    [SNAPSHOTS, &address.0].concat()
}

pub(crate) fn memo(key: Digest) -> Key {
    [MEMOS, &key.0].concat()
}

pub(crate) fn run(name: &str) -> Key {
    [RUNS, name.as_bytes()].concat()
}

/// What the keys of a run's units start with. No name holds the byte 0xff, which is not UTF-8.
pub(crate) fn units_of(run: &str) -> Key {
    [UNITS, run.as_bytes(), &[0xff]].concat()
}

pub(crate) fn unit(run: &str, name: &str) -> Key {
    [&units_of(run), name.as_bytes()].concat()
}

/// The digest in the key of a snapshot or a memo.
pub(crate) fn digest_in(key: &[u8]) -> Option<Digest> {
    Some(Digest(key.get(1..)?.try_into().ok()?))
}

/// The names of the run and the unit in the key of a unit.
pub(crate) fn names_in(key: &[u8]) -> Option<(&str, &str)> {
    let mut names = key.get(1..)?.splitn(2, |&byte| byte == 0xff).map(str::from_utf8);
    Some((names.next()?.ok()?, names.next()?.ok()?))
}

/// What a message calls the record with this key.
pub(crate) fn describe(key: &[u8]) -> String {
    match (key.split_at_checked(1), digest_in(key), names_in(key)) {
        (Some((SNAPSHOTS, _)), Some(address), _) => format!("snapshot {address}"),
        (Some((MEMOS, _)), Some(key), _) => format!("result {key}"),
        (Some((UNITS, _)), _, Some((run, unit))) => format!("unit `{unit}` of run `{run}`"),
        (Some((RUNS, name)), ..) => format!("run `{}`", String::from_utf8_lossy(name)),
        _ => format!("record {}", key.escape_ascii()),
    }
}

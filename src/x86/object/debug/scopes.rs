//! The tree of one function's blocks and inlined calls, with their variables.

use firn_schema::NO_INDEX;
use gimli::write::{AttributeValue, Expression, UnitEntryId};
use hashbrown::{HashMap, HashSet};

use super::{DebugWriter, Source, entries::MOST_DEPTH, locations::Located};

/// The entry of a scope or variable, and the origin of the call that it was inlined at, or [`NO_INDEX`].
type Key = (u32, u32);

/// The code that a function or block became in one place.
struct Instance {
    key: Key,
    id: UnitEntryId,
    /// Whether `id` is an entry of its own, which refers to an abstract one.
    is_copy: bool,
    parent: Option<usize>,
    ranges: Vec<(u32, u32)>,
}

struct Tree<'a> {
    source: Source<'a>,
    /// The function itself is first.
    instances: Vec<Instance>,
    known: HashMap<Key, usize>,
}

impl DebugWriter<'_> {
    fn function_of(&self, scope: u32) -> u32 {
        let outer = |&entry: &u32| self.parent(entry).filter(|_| self.tag(entry) == gimli::DW_TAG_lexical_block);
        let entry = self.scope_entries[scope as usize];
        std::iter::successors(Some(entry), outer).take(MOST_DEPTH).last().unwrap_or(entry)
    }

    pub(super) fn find_abstract_functions(&mut self, sources: &[Source]) {
        let mut seen = HashSet::new();
        for source in sources {
            let own = source.own_scope().map(|scope| self.function_of(scope)).filter(|&own| !seen.insert(own));
            let inlined = source.function.code.origin_table.iter().filter(|origin| origin.inlined_at != NO_INDEX);
            let functions = Vec::from_iter(inlined.map(|&origin| self.function_of(source.scope(origin))));
            self.abstract_functions.extend(functions.into_iter().chain(own));
        }
    }

    pub(super) fn add_scopes(&mut self, source: Source, own_scope: u32, end_of_prologue: u32) {
        let (function, code, own) = (source.function.name, source.function.code, self.function_of(own_scope));
        let is_copy = self.abstract_functions.contains(&own);
        let Some(id) = self.instance_of(own, is_copy, self.dwarf.unit.root(), gimli::DW_TAG_subprogram) else { return };
        let mut frame_base = Expression::new();
        frame_base.op(gimli::DW_OP_call_frame_cfa);
        self.set(id, gimli::DW_AT_frame_base, AttributeValue::Exprloc(frame_base));
        let whole =
            Instance { key: (own, NO_INDEX), id, is_copy, parent: None, ranges: vec![(0, code.bytes.len() as u32)] };
        let mut tree = Tree { source, known: HashMap::from([(whole.key, 0)]), instances: vec![whole] };
        for (start, end, origin) in source.runs() {
            let mut index = self.instance(&mut tree, self.key_of(source, origin));
            while let Instance { parent: Some(parent), ranges, .. } = &mut tree.instances[index] {
                match ranges.last_mut() {
                    Some((_, last_end)) if *last_end == start => *last_end = end,
                    _ => ranges.push((start, end)),
                }
                index = *parent;
            }
        }

        let entry_of =
            |slot: u32| Some(self.scope_entries[*source.function.bindings.scopes.get(slot as usize)? as usize]);
        let located = code.variables.iter();
        let located: HashMap<Key, _> = located
            .filter_map(|it| Some(((entry_of(it.variable)?, it.inlined_at.unwrap_or(NO_INDEX)), &it.ranges)))
            .collect();
        for Instance { key: (scope, call), id, is_copy, ranges: scope_ranges, .. } in &tree.instances {
            self.set_ranges(*id, function, scope_ranges);
            for variable in self.entries[*scope as usize].children.clone() {
                let (tag, ranges) = (self.tag(variable), located.get(&(variable, *call)));
                let is_parameter = tag == gimli::DW_TAG_formal_parameter;
                // A debugger takes a variable that an instance lacks from the abstract entry, but not in its order.
                if (is_parameter || ranges.is_some())
                    && let Some(id) = self.instance_of(variable, *is_copy, *id, tag)
                    && let Some(ranges) = ranges
                {
                    let valid_from = if is_parameter { end_of_prologue.max(scope_ranges[0].0) } else { u32::MAX };
                    self.set_location(
                        id,
                        Located { function, ranges, scope_ranges, valid_from },
                        self.size_of(variable),
                    );
                }
            }
        }
        code.calls.iter().for_each(|call| self.add_call_site(id, source, call));
    }

    fn key_of(&self, source: Source, origin: u32) -> Key {
        let origin = source.origin(origin);
        (self.scope_entries[source.scope(origin) as usize], origin.inlined_at)
    }

    /// An entry itself, or a new one that refers to it.
    fn instance_of(
        &mut self,
        index: u32,
        is_copy: bool,
        parent: UnitEntryId,
        tag: gimli::DwTag,
    ) -> Option<UnitEntryId> {
        let entry = self.entry(index)?;
        if !is_copy {
            return Some(entry);
        } else if self.tag(index) == gimli::DW_TAG_subprogram {
            self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
        }
        let id = self.dwarf.unit.add(parent, tag);
        self.set(id, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(entry));
        Some(id)
    }

    /// Adds an instance after those that enclose it.
    fn instance(&mut self, tree: &mut Tree, innermost: Key) -> usize {
        let (mut key, mut missing) = (innermost, Vec::new());
        let mut parent = loop {
            if let Some(&index) = tree.known.get(&key) {
                break index;
            }
            let outer = match (self.parent(key.0), key.1) {
                _ if missing.len() == 4 * MOST_DEPTH => None,
                (Some(outer), call) if self.tag(key.0) == gimli::DW_TAG_lexical_block => Some((outer, call)),
                (_, NO_INDEX) => None,
                (_, call) => Some(self.key_of(tree.source, call)),
            };
            // Code that claims to be another function's, without having been inlined, counts as this one's.
            let Some(outer) = outer else {
                tree.known.insert(innermost, 0);
                return 0;
            };
            missing.push(std::mem::replace(&mut key, outer));
        };
        for key in missing.into_iter().rev() {
            let is_block = self.tag(key.0) == gimli::DW_TAG_lexical_block;
            let Instance { id: outer, is_copy, .. } = tree.instances[parent];
            let tag = if is_block { gimli::DW_TAG_lexical_block } else { gimli::DW_TAG_inlined_subroutine };
            let is_copy = is_copy || !is_block;
            let Some(id) = self.instance_of(key.0, is_copy, outer, tag) else { break };
            if !is_block {
                let position = tree.source.position(tree.source.origin(key.1));
                self.file(position.file).into_iter().for_each(|file| self.set(id, gimli::DW_AT_call_file, file));
                self.set(id, gimli::DW_AT_call_line, AttributeValue::Udata(position.line.into()));
                self.set(id, gimli::DW_AT_call_column, AttributeValue::Udata(position.column.into()));
            }
            tree.instances.push(Instance { key, id, is_copy, parent: Some(parent), ranges: Vec::new() });
            parent = tree.instances.len() - 1;
            tree.known.insert(key, parent);
        }
        parent
    }
}

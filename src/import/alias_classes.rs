//! Turns `!tbaa` tags into alias classes.

use hashbrown::HashMap;

use super::{limits, metadata::Metadata, outline::MetadataId};

/// The tags and types that have been read so far. Most functions use the same few, and a type can be long.
#[derive(Default)]
pub struct AliasClasses {
    classes: HashMap<MetadataId, Option<Vec<u64>>>,
    types: HashMap<MetadataId, Option<TypeNode>>,
}

struct TypeNode {
    /// The hash of its name.
    name: Option<u64>,
    /// For a scalar, the more general type.
    parent: Option<MetadataId>,
    /// For a struct, the type and offset of each member.
    members: Vec<(MetadataId, u64)>,
}

impl AliasClasses {
    /// The path from the root to the accessed type and then, for a member of a struct, one step for the innermost
    /// struct and the offset in it. Two different members never overlap.
    pub fn of(&mut self, metadata: &dyn Metadata, tag: MetadataId) -> Option<Vec<u64>> {
        if let Some(known) = self.classes.get(&tag) {
            return known.clone();
        }
        let class = self.read(metadata, tag);
        self.classes.insert(tag, class.clone());
        class
    }

    fn read(&mut self, metadata: &dyn Metadata, tag: MetadataId) -> Option<Vec<u64>> {
        let tag = metadata.node(tag, 3)?;
        let (base, accessed) = (tag.reference(0)?, tag.reference(1)?);
        let mut path = Vec::new();
        let mut next = Some(accessed);
        while let Some(id) = next {
            let node = self.type_node(metadata, id).filter(|_| path.len() < limits::NESTING as usize)?;
            path.push(hash(node.name?, &0u64.to_le_bytes()));
            next = node.parent;
        }
        path.reverse();
        // A byte is how C reaches into anything, so that stays true of bytes within structs.
        if path.len() > 2 && base != accessed {
            path.extend(self.member_step(metadata, base, accessed, tag.number(2)?));
        }
        Some(path)
    }

    fn member_step(
        &mut self,
        metadata: &dyn Metadata,
        mut base: MetadataId,
        accessed: MetadataId,
        mut offset: u64,
    ) -> Option<u64> {
        for _ in 0..limits::NESTING {
            let node = self.type_node(metadata, base)?;
            let &(ty, start) = node.members.iter().take_while(|&&(_, start)| start <= offset).last()?;
            if ty == accessed {
                return Some(hash(node.name?, &offset.wrapping_add(1).to_le_bytes()));
            }
            (base, offset) = (ty, offset - start);
        }
        None
    }

    fn type_node(&mut self, metadata: &dyn Metadata, id: MetadataId) -> Option<&TypeNode> {
        let read = || {
            let node = metadata.node(id, usize::MAX)?;
            let member = |index| node.reference(index).zip(node.number(index + 1));
            Some(TypeNode {
                name: node.string(0).map(|name| hash(EMPTY_HASH, name)),
                parent: node.reference(1),
                members: (1..).step_by(2).map_while(member).collect(),
            })
        };
        self.types.entry(id).or_insert_with(read).as_ref()
    }
}

const EMPTY_HASH: u64 = 0xCBF2_9CE4_8422_2325;

/// Adds bytes to an FNV-1a hash. A collision only makes two classes one.
fn hash(so_far: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(so_far, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}

//! Dense tables keyed by typed indices.

use std::marker::PhantomData;

use super::NodeId;

/// A small number that names a row.
pub trait Index: Copy {
    /// The row.
    fn index(self) -> usize;
}

/// A value for each key. Keys that were never written, later nodes included, read as the default.
#[derive(Clone, Debug)]
pub struct Table<K, T> {
    values: Vec<T>,
    default: T,
    key: PhantomData<fn(K)>,
}

/// A pass's own notes on nodes.
pub type NodeMap<T> = Table<NodeId, T>;

impl<K: Index, T: Clone> Table<K, T> {
    /// A table with room for `len` keys.
    pub fn filled(len: usize, default: T) -> Self {
        Table { values: vec![default.clone(); len], default, key: PhantomData }
    }

    /// Forgets every value and keeps the memory.
    pub fn clear(&mut self) {
        self.values.clear();
    }

    /// The values of the keys that it has room for, for a loop that cannot afford to check for growth.
    pub(super) fn rows_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    #[cold]
    fn grow_to(&mut self, key: K) {
        self.values.resize(key.index() + 1 + key.index() / 4, self.default.clone());
    }
}

impl<K: Index, T: Clone + Default> Default for Table<K, T> {
    fn default() -> Self {
        Table::filled(0, T::default())
    }
}

impl<K: Index, T> std::ops::Index<K> for Table<K, T> {
    type Output = T;

    #[inline]
    fn index(&self, key: K) -> &T {
        self.values.get(key.index()).unwrap_or(&self.default)
    }
}

impl<K: Index, T: Clone> std::ops::IndexMut<K> for Table<K, T> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut T {
        if key.index() >= self.values.len() {
            self.grow_to(key);
        }
        &mut self.values[key.index()]
    }
}

/// A set of nodes. It cannot be iterated, since the order of ids must decide nothing.
#[derive(Clone, Debug, Default)]
pub struct NodeSet(NodeMap<bool>);

impl NodeSet {
    /// An empty set with room for `len` nodes.
    pub fn with_capacity(len: usize) -> Self {
        NodeSet(Table::filled(len, false))
    }

    /// Adds a node and says whether it is new.
    #[inline]
    pub fn insert(&mut self, node: NodeId) -> bool {
        !std::mem::replace(&mut self.0[node], true)
    }

    /// Removes a node and says whether it was there.
    #[inline]
    pub fn remove(&mut self, node: NodeId) -> bool {
        std::mem::take(&mut self.0[node])
    }

    /// Whether the node is in the set.
    #[inline]
    pub fn contains(&self, node: NodeId) -> bool {
        self.0[node]
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = NodeSet::default();
        nodes.into_iter().for_each(|node| _ = set.insert(node));
        set
    }
}

/// A list for each key, all in one array.
#[derive(Clone, Debug)]
pub struct Lists<K, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    key: PhantomData<fn(K)>,
}

impl<K, T> Default for Lists<K, T> {
    fn default() -> Self {
        Lists { starts: vec![0], items: Vec::new(), key: PhantomData }
    }
}

impl<K: Index, T: Copy> Lists<K, T> {
    /// Groups pairs by their keys, which are below `keys`. Each list keeps the order of the pairs.
    pub fn group(keys: usize, pairs: impl Iterator<Item = (K, T)> + Clone) -> Self {
        let mut starts = vec![0u32; keys + 2];
        let mut any = None;
        pairs.clone().for_each(|(key, item)| {
            starts[key.index() + 2] += 1;
            any = Some(item);
        });
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = any.map_or(Vec::new(), |item| vec![item; starts[keys + 1] as usize]);
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Lists { starts, items, key: PhantomData }
    }

    /// No lists yet, but room for so many keys and items.
    pub fn with_capacity(keys: usize, items: usize) -> Self {
        let mut starts = Vec::with_capacity(keys + 1);
        starts.push(0);
        Lists { starts, items: Vec::with_capacity(items), key: PhantomData }
    }

    /// Forgets every list and keeps the memory.
    pub fn clear(&mut self) {
        self.starts.truncate(1);
        self.items.clear();
    }

    /// Adds the list of the next key.
    #[inline]
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        list.into_iter().for_each(|item| self.items.push(item));
        self.starts.push(self.items.len() as u32);
    }

    /// Every item, list after list.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<K: Index, T> std::ops::Index<K> for Lists<K, T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: K) -> &[T] {
        match self.starts.get(key.index()..key.index() + 2) {
            Some(bounds) => &self.items[bounds[0] as usize..bounds[1] as usize],
            None => &[],
        }
    }
}

impl Index for u32 {
    #[inline]
    fn index(self) -> usize {
        self as usize
    }
}

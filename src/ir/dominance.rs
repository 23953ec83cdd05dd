//! Dominator trees, by Georgiadis's Semi-NCA algorithm, with skew-binary jump pointers (Myers) for ancestor queries.
//! Reducible control flow takes a shorter way.

use bevy_ecs::resource::Resource;

use super::{BlockIndex, Cfg, Index};

const UNVISITED: u32 = u32::MAX;

/// A tree in which a block's ancestors are the blocks on every path to it.
#[derive(Resource, Clone, Debug, Default)]
pub struct Dominators {
    places: Vec<Place>,
    preorder: Vec<BlockIndex>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Place {
    /// The root is its own parent.
    parent: BlockIndex,
    jump: BlockIndex,
    depth: u32,
    /// The subtree is `size` entries of the preorder, from `first`.
    first: u32,
    size: u32,
}

impl Dominators {
    /// The dominators of a control-flow graph.
    pub fn new(cfg: &Cfg) -> Dominators {
        let mut tree = Dominators::default();
        tree.update(cfg);
        tree
    }

    /// Finds the dominators again. If every back edge leads to a dominator of its source, the forward edges alone decide
    /// them, in one pass.
    pub fn update(&mut self, cfg: &Cfg) {
        self.places.clear();
        self.places.push(Place::default());
        for block in cfg.indices().skip(1) {
            let forward = cfg.predecessors(block).iter().copied().filter(|&source| source < block);
            let parent = forward.reduce(|a, b| self.common_by_depth(a, b)).unwrap_or_default();
            self.places.push(self.below(parent));
        }
        self.number_subtrees(cfg.indices());
        let is_natural = |source| cfg.successors(source).iter().all(|&to| to > source || self.dominates(to, source));
        if !cfg.indices().all(is_natural) {
            let (successors, predecessors) = (|block| cfg.successors(block), |block| cfg.predecessors(block));
            *self = Dominators::of(cfg.blocks().len(), BlockIndex::ENTRY, successors, predecessors);
        }
    }

    /// The place of a new child.
    #[inline]
    fn below(&self, parent: BlockIndex) -> Place {
        let (near, far) = (self.place(parent), self.place(self.place(parent).jump));
        let doubles = near.depth - far.depth == far.depth - self.place(far.jump).depth;
        Place { parent, jump: if doubles { far.jump } else { parent }, depth: near.depth + 1, first: 0, size: 0 }
    }

    /// [`Dominators::common`], before subtrees are numbered.
    fn common_by_depth(&self, a: BlockIndex, b: BlockIndex) -> BlockIndex {
        let depth = self.depth(a).min(self.depth(b));
        let [mut a, mut b] = [a, b].map(|block| self.nearest(block, |above| self.depth(above) <= depth));
        while a != b {
            let (left, right) = (self.place(a), self.place(b));
            (a, b) = if left.jump == right.jump { (left.parent, right.parent) } else { (left.jump, right.jump) };
        }
        a
    }

    /// The dominators of any graph of `len` vertices, all of which `root` reaches.
    pub fn of<'a>(
        len: usize,
        root: BlockIndex,
        successors: impl Fn(BlockIndex) -> &'a [BlockIndex],
        predecessors: impl Fn(BlockIndex) -> &'a [BlockIndex],
    ) -> Dominators {
        let mut numbers = vec![UNVISITED; len];
        let (mut vertices, mut parents) = (Vec::with_capacity(len), Vec::with_capacity(len));
        let mut stack = vec![(root, 0)];
        while let Some((block, parent)) = stack.pop() {
            if numbers[block.index()] == UNVISITED {
                let number = vertices.len() as u32;
                numbers[block.index()] = number;
                vertices.push(block);
                parents.push(parent);
                stack.extend(successors(block).iter().map(|&successor| (successor, number)));
            }
        }
        let semis = semidominators(&parents, |number| {
            predecessors(vertices[number]).iter().map(|source| numbers[source.index()])
        });

        let mut tree = Dominators { places: vec![Place::default(); len], ..Dominators::default() };
        tree.places[root.index()] = Place { parent: root, jump: root, ..Place::default() };
        for (number, &block) in vertices.iter().enumerate().skip(1) {
            let parent =
                tree.nearest(vertices[parents[number] as usize], |above| numbers[above.index()] <= semis[number]);
            tree.places[block.index()] = tree.below(parent);
        }
        tree.number_subtrees(vertices.into_iter());
        tree
    }

    /// Numbers the blocks in preorder, given them all with each after its parent.
    fn number_subtrees(&mut self, blocks: impl DoubleEndedIterator<Item = BlockIndex> + Clone) {
        // A child's `first` is at first the size of its later siblings.
        for block in blocks.clone().rev() {
            self.places[block.index()].size += 1;
            let Place { parent, size, .. } = self.place(block);
            if parent != block {
                self.places[block.index()].first = self.place(parent).size;
                self.places[parent.index()].size += size;
            }
        }
        self.preorder.resize(self.places.len(), BlockIndex::ENTRY);
        for block in blocks {
            let (own, parent) = (self.place(block), self.place(self.place(block).parent));
            let first = parent.first + parent.size - own.first - own.size;
            self.places[block.index()].first = first;
            self.preorder[first as usize] = block;
        }
    }

    #[inline]
    fn place(&self, block: BlockIndex) -> Place {
        self.places[block.index()]
    }

    /// The lowest of a block and its dominators that passes a test, which all above it must pass too.
    #[inline]
    pub fn nearest(&self, mut block: BlockIndex, passes: impl Fn(BlockIndex) -> bool) -> BlockIndex {
        while !passes(block) {
            let Place { parent, jump, .. } = self.place(block);
            block = if passes(jump) { parent } else { jump };
        }
        block
    }

    /// A block's immediate dominator; the root has none.
    #[inline]
    pub fn parent(&self, block: BlockIndex) -> Option<BlockIndex> {
        Some(self.place(block).parent).filter(|&parent| parent != block)
    }

    /// The number of a block's strict dominators.
    #[inline]
    pub fn depth(&self, block: BlockIndex) -> u32 {
        self.place(block).depth
    }

    /// Whether `above` is on every path to `below`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: BlockIndex, below: BlockIndex) -> bool {
        let above = self.place(above);
        self.place(below).first.wrapping_sub(above.first) < above.size
    }

    /// The lowest block that dominates both.
    #[inline]
    pub fn common(&self, a: BlockIndex, b: BlockIndex) -> BlockIndex {
        self.nearest(a, |above| self.dominates(above, b))
    }

    /// Every block, each followed by all that it dominates.
    pub fn preorder(&self) -> &[BlockIndex] {
        &self.preorder
    }
}

/// Lengauer and Tarjan's semidominators, with vertices named by their depth-first numbers.
fn semidominators<I: Iterator<Item = u32>>(parents: &[u32], predecessors: impl Fn(usize) -> I) -> Vec<u32> {
    let mut semis: Vec<u32> = (0..parents.len() as u32).collect();
    let (mut ancestors, mut lowest, mut path) = (parents.to_vec(), semis.clone(), Vec::new());
    for number in (1..parents.len()).rev() {
        for source in predecessors(number).filter(|&source| source != UNVISITED) {
            let mut top = source as usize;
            while top > number && ancestors[top] as usize > number {
                path.push(top);
                top = ancestors[top] as usize;
            }
            while let Some(below) = path.pop() {
                lowest[below] = lowest[below].min(lowest[top]);
                ancestors[below] = ancestors[top];
                top = below;
            }
            semis[number] = semis[number].min(lowest[source as usize]);
        }
        lowest[number] = semis[number];
    }
    semis
}

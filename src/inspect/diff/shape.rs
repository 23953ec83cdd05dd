//! A graph as a labelled one in which nothing is left to numbering.
//!
//! Literals are part of their users' labels and Projs part of the edges that lead through them, so each vertex is a
//! line of the text. The exception is a phi's input: a vertex of its own that ties a value to the block it comes from.

use firn_schema::Header;

use crate::{
    inspect::symbols::{Symbols, hash_of},
    ir::{AttrKind, Cfg, Detail, GraphView, Lists, Mode, NodeId, NodeMap, Op, OpFlags, Placement, Slot},
};

/// A vertex's index.
pub type VertexId = u32;

/// A function's structure.
#[derive(Clone)]
pub struct Shape {
    /// The signature, attributes and linkage.
    pub(super) heading: u64,
    /// The entry block is first. In a scheduled graph, a block's nodes are in the order in which they run.
    pub(super) vertices: Vec<Vertex>,
    pub(super) links: Lists<VertexId, Link>,
    pub(super) is_scheduled: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Vertex {
    pub node: NodeId,
    pub name: &'static str,
    pub class: Class,
    /// The op, mode, flags, attributes and literal operands.
    pub label: u64,
    /// What must be equal too, but says little about which vertex this is: registers, frequencies and components.
    pub allotment: u64,
}

/// One vertex can be taken for a changed form of another in its class.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Block,
    Terminator,
    Phi,
    PhiInput,
    Effect,
    Value,
}

/// An edge, from either end.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub to: VertexId,
    /// Tells a vertex's links apart, unless their order means nothing.
    pub role: u32,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LinkKind {
    Input,
    /// To a successor block, or to the block that a phi's input comes from.
    Control,
    /// To the block that holds the vertex.
    Block,
    /// The other end of an input or control edge.
    User,
    /// The other end of [`LinkKind::Block`].
    Member,
    /// To the node before or after this one in a schedule.
    Neighbour,
}

impl LinkKind {
    /// Whether a vertex changes with such a link.
    pub fn is_own(self) -> bool {
        matches!(self, LinkKind::Input | LinkKind::Control | LinkKind::Block)
    }
}

/// The position of an input that may change places with the others.
const ANY_POSITION: u64 = u64::MAX;

/// Combines two hashes, quickly.
pub(super) fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x1319_8a2e_0370_7344);
    product as u64 ^ (product >> 64) as u64
}

impl Shape {
    pub(in crate::inspect) fn new(graph: &GraphView, symbols: &Symbols) -> Shape {
        let cfg = Cfg::new(graph);
        let is_scheduled = graph.placement() == Placement::Scheduled;
        let ids = NodeMap::filled(graph.id_count(), None);
        let mut builder = Builder { graph, symbols, is_scheduled, ids, vertices: Vec::new(), links: Vec::new() };
        let mut nodes = [cfg.blocks(), &graph.live_nodes(&cfg)].concat();
        nodes.retain(|&node| graph.op(node) != Op::PROJ && !builder.is_literal(node));
        nodes.iter().for_each(|&node| builder.ids[node] = Some(builder.add_vertex(node)));
        nodes.iter().for_each(|&node| builder.connect(node, &cfg));
        if is_scheduled {
            cfg.blocks().iter().for_each(|&block| builder.chain(&graph.schedule().nodes[block]));
        }
        let links = Lists::group(builder.vertices.len(), builder.links.iter().copied());
        Shape { heading: builder.heading(), vertices: builder.vertices, links, is_scheduled }
    }

    pub(super) fn ids(&self) -> std::ops::Range<VertexId> {
        0..self.vertices.len() as VertexId
    }

    pub(super) fn vertex(&self, id: VertexId) -> &Vertex {
        &self.vertices[id as usize]
    }

    pub(super) fn own_links(&self, id: VertexId) -> impl Iterator<Item = &Link> {
        self.links[id].iter().filter(|link| link.kind.is_own())
    }

    pub(super) fn block(&self, id: VertexId) -> Option<VertexId> {
        self.links[id].iter().find(|link| link.kind == LinkKind::Block).map(|link| link.to)
    }
}

struct Builder<'a, 'w> {
    graph: &'a GraphView<'w>,
    symbols: &'a Symbols,
    is_scheduled: bool,
    ids: NodeMap<Option<VertexId>>,
    vertices: Vec<Vertex>,
    links: Vec<(VertexId, Link)>,
}

impl Builder<'_, '_> {
    fn heading(&self) -> u64 {
        let graph = self.graph;
        let Header { signature, attributes, features, codegen, personality, patchable_bytes, heat } = graph.header();
        let personality = personality.map(|slot| self.symbol(Slot::new(slot as usize)));
        let declared = self.symbols.definition(graph.facts().function());
        hash_of((
            signature,
            attributes,
            features,
            codegen,
            personality,
            patchable_bytes,
            heat,
            declared,
            self.is_scheduled,
        ))
    }

    fn symbol(&self, slot: Slot) -> u64 {
        self.graph.facts().binding(slot).map_or(0, |binding| self.symbols.bound(binding))
    }

    fn is_literal(&self, node: NodeId) -> bool {
        let is_plain = matches!(self.graph.op(node), Op::CONST | Op::UNDEF | Op::BAD | Op::NO_MEM);
        !self.is_scheduled && (is_plain || self.graph.symbol_address(node).is_some())
    }

    fn label(&self, node: NodeId) -> u64 {
        let graph = self.graph;
        let attr = graph.attr(node);
        let op = graph.op(node).0;
        let op = if op < Op::FIRST_USER.0 { op.into() } else { hash_of(graph.info(node).name) };
        let kind = mix(op, u64::from(graph.flags(node).bits()) << 8 | graph.mode(node) as u64);
        let detail = graph.detail_of(node).map_or(0, |detail| match detail {
            Detail::Handler(_) => {
                let (mut handler, mut types) = (detail.clone(), Vec::new());
                handler.slots_mut(|slot| types.push(self.symbol(Slot::new(std::mem::take(slot) as usize))));
                hash_of((handler, types))
            }
            _ => hash_of(detail),
        });
        let symbol = attr.symbol.map_or(0, |slot| self.symbol(slot));
        [attr.bits, attr.extra.into(), symbol, detail].into_iter().fold(kind, mix)
    }

    fn register(&self, node: NodeId) -> u64 {
        self.graph.register(node).map_or(0, |register| u64::from(register.0) + 1)
    }

    fn add_vertex(&mut self, node: NodeId) -> VertexId {
        let graph = self.graph;
        let class = match graph.op(node) {
            Op::BLOCK => Class::Block,
            Op::PHI => Class::Phi,
            _ if graph.has(node, OpFlags::CFOPCODE) => Class::Terminator,
            _ if graph.has_effect(node) => Class::Effect,
            _ => Class::Value,
        };
        let (label, mut allotment) = match class {
            Class::Block => (0, graph.attr(node).bits),
            _ => (self.label(node), self.register(node)),
        };
        if self.is_scheduled && graph.mode(node) == Mode::Tuple && class != Class::Phi {
            let results = graph.projs(node).map(|proj| mix(self.result(proj), self.register(proj)));
            allotment = results.fold(allotment, u64::wrapping_add);
        }
        allotment = graph.shown_extensions(node).map(hash_of).fold(allotment, mix);
        self.vertices.push(Vertex { node, name: graph.info(node).name, class, label, allotment });
        self.vertices.len() as VertexId - 1
    }

    /// Which of its producer's results a value is.
    fn result(&self, value: NodeId) -> u64 {
        let graph = self.graph;
        if graph.op(value) == Op::PROJ { mix(graph.proj_number(value).into(), self.label(value)) } else { 0 }
    }

    fn connect(&mut self, node: NodeId, cfg: &Cfg) {
        let graph = self.graph;
        let Some(id) = self.ids[node].filter(|_| graph.op(node) != Op::BLOCK) else { return };
        let class = self.vertices[id as usize].class;
        if graph.op(node) != Op::END && (self.is_scheduled || graph.is_pinned(node)) {
            let back = if class == Class::Terminator { LinkKind::User } else { LinkKind::Member };
            self.link(id, self.ids[graph.block(node)], class as u64, LinkKind::Block, back);
        }
        if class == Class::Phi {
            return self.connect_phi(id, node, cfg);
        }
        let is_symmetric = matches!(graph.info(node).attr, AttrKind::Relation)
            && graph.op(node) != Op::CONFIRM
            && graph.attr(node).relation().is_symmetric();
        let is_unordered = is_symmetric || graph.has(node, OpFlags::COMMUTATIVE) || graph.op(node) == Op::END;
        let first_operand = usize::from(graph.info(node).first_operand);
        for (position, input) in graph.inputs(node).enumerate() {
            let may_swap = is_unordered && position >= first_operand;
            self.add_input(id, if may_swap { ANY_POSITION } else { position as u64 }, input);
        }
        if class == Class::Terminator {
            for edge in graph.out_edges(graph.block(node)) {
                let target = graph.target(edge).and_then(|block| self.ids[block]);
                self.link(id, target, self.result(edge), LinkKind::Control, LinkKind::User);
            }
        }
    }

    fn connect_phi(&mut self, id: VertexId, phi: NodeId, cfg: &Cfg) {
        let (graph, block) = (self.graph, self.graph.block(phi));
        for (position, (edge, value)) in graph.inputs(block).zip(graph.inputs(phi)).enumerate() {
            let Some(source) = cfg.source(graph, block, position) else { continue };
            let input = self.vertices.len() as VertexId;
            self.vertices.push(Vertex { class: Class::PhiInput, label: 1, allotment: 0, ..self.vertices[id as usize] });
            self.link(id, Some(input), ANY_POSITION, LinkKind::Input, LinkKind::User);
            self.link(
                input,
                self.ids[cfg.block(source)],
                mix(self.result(edge), 1),
                LinkKind::Control,
                LinkKind::Member,
            );
            self.add_input(input, 0, value);
        }
    }

    fn add_input(&mut self, user: VertexId, position: u64, input: NodeId) {
        if self.is_literal(input) {
            let literal = mix(position, self.label(input));
            let vertex = &mut self.vertices[user as usize];
            vertex.label = vertex.label.wrapping_add(literal);
            return;
        }
        let register = mix(position, self.register(input));
        let vertex = &mut self.vertices[user as usize];
        vertex.allotment = vertex.allotment.wrapping_add(register);
        let role = mix(position, self.result(input));
        self.link(user, self.ids[self.graph.producer(input)], role, LinkKind::Input, LinkKind::User);
    }

    fn chain(&mut self, schedule: &[NodeId]) {
        for pair in schedule.windows(2) {
            if let Some(later) = self.ids[pair[1]] {
                self.link(later, self.ids[pair[0]], 0, LinkKind::Neighbour, LinkKind::Neighbour);
            }
        }
    }

    fn link(&mut self, from: VertexId, to: Option<VertexId>, role: u64, kind: LinkKind, back: LinkKind) {
        let Some(to) = to else { return };
        let role = mix(role, kind as u64) as u32;
        self.links.push((from, Link { to, role, kind }));
        self.links.push((to, Link { to: from, role: !role, kind: back }));
    }
}

//! The control-flow graph as SVG, in layers after Sugiyama. An edge that skips a layer or goes back runs in a lane
//! beside the drawing, so none crosses a block.

use std::fmt;

use super::{escape, squeezed};
use crate::inspect::{Listing, listing::Block};

const CHARACTER_WIDTH: f64 = 7.3;
const LINE_HEIGHT: usize = 15;
const PADDING: usize = 6;
const GAP: usize = 14;
const LAYER_GAP: usize = 30;
const LANE_WIDTH: usize = 7;

const STYLE: &str = "svg text{font:12px monospace;white-space:pre;fill:#1c2430}\
    svg rect{fill:#f3f6fa;stroke:#7b8aa0}svg path{fill:none;stroke:#55657d}svg path.back{stroke:#c2571a}";

/// Each block with its lines.
pub fn svg(listing: &Listing) -> String {
    let text = |block: &Block| block.lines.clone().map(|line| squeezed(&listing.lines[line].text)).collect();
    Drawing::new(listing, listing.blocks.iter().map(text).collect()).to_string()
}

/// Each block with only its name.
pub fn outline(listing: &Listing) -> String {
    Drawing::new(listing, (0..listing.blocks.len()).map(|index| vec![format!("b{index}")]).collect()).to_string()
}

#[derive(Clone, Copy, Default)]
struct Frame {
    layer: usize,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
}

struct Edge {
    from: usize,
    to: usize,
    lane: Option<usize>,
}

struct Drawing<'a> {
    title: &'a str,
    texts: Vec<Vec<String>>,
    frames: Vec<Frame>,
    edges: Vec<Edge>,
    /// Where each layer ends.
    bottoms: Vec<usize>,
    /// Of the widest layer.
    width: usize,
    /// How many there are on the left, for edges that go back, and on the right.
    lanes: [usize; 2],
}

impl<'a> Drawing<'a> {
    fn new(listing: &'a Listing, texts: Vec<Vec<String>>) -> Drawing<'a> {
        let frame = |lines: &Vec<String>| {
            let columns = lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
            let width = (columns as f64 * CHARACTER_WIDTH) as usize + 2 * PADDING;
            Frame { width, height: lines.len() * LINE_HEIGHT + PADDING, ..Frame::default() }
        };
        let blocks = listing.blocks.iter().enumerate();
        let edges =
            blocks.flat_map(|(from, block)| block.successors.iter().map(move |&to| Edge { from, to, lane: None }));
        let mut drawing = Drawing {
            title: listing.lines.first().map_or("", |line| line.text.trim_end_matches(" {")),
            frames: texts.iter().map(frame).collect(),
            texts,
            edges: edges.collect(),
            bottoms: Vec::new(),
            width: 0,
            lanes: [0, 0],
        };
        drawing.assign_layers();
        drawing.place_blocks();
        drawing.assign_lanes();
        drawing
    }

    /// A block lies below each earlier one that leads to it.
    fn assign_layers(&mut self) {
        for edge in self.edges.iter().filter(|edge| edge.from < edge.to) {
            self.frames[edge.to].layer = self.frames[edge.to].layer.max(self.frames[edge.from].layer + 1);
        }
    }

    /// Layers are centred, and their blocks are in the order of the blocks that lead to them.
    fn place_blocks(&mut self) {
        let mut layers = vec![Vec::new(); self.frames.iter().map(|frame| frame.layer + 1).max().unwrap_or(0)];
        self.frames.iter().enumerate().for_each(|(block, frame)| layers[frame.layer].push(block));
        let mut parents = vec![Vec::new(); self.frames.len()];
        self.edges.iter().filter(|edge| edge.from < edge.to).for_each(|edge| parents[edge.to].push(edge.from));
        let frames = &mut self.frames;
        let width_of =
            |layer: &[usize], frames: &[Frame]| layer.iter().map(|&it| frames[it].width + GAP).sum::<usize>();
        self.width = layers.iter().map(|layer| width_of(layer, frames)).max().unwrap_or(0);
        let mut y = LAYER_GAP / 2;
        for layer in &mut layers {
            let centre = |&parent: &usize| frames[parent].x + frames[parent].width / 2;
            layer.sort_by_cached_key(|&it| parents[it].iter().map(centre).sum::<usize>() / parents[it].len().max(1));
            let mut x = (self.width - width_of(layer, frames) + GAP) / 2;
            for &block in layer.iter() {
                (frames[block].x, frames[block].y) = (x, y);
                x += frames[block].width + GAP;
            }
            y += layer.iter().map(|&block| frames[block].height).max().unwrap_or(0);
            self.bottoms.push(y);
            y += LAYER_GAP;
        }
    }

    /// Edges to one block share a lane, and a lane is used again once it is free.
    fn assign_lanes(&mut self) {
        let layers = |edge: &Edge| (self.frames[edge.from].layer, self.frames[edge.to].layer);
        let mut long = Vec::from_iter(self.edges.iter_mut().filter(|edge| layers(edge).1 != layers(edge).0 + 1));
        long.sort_by_key(|edge| layers(edge).0.min(layers(edge).1));
        // For each lane, the block that it leads to and the last layer that it passes.
        let mut lanes: [Vec<(usize, usize)>; 2] = Default::default();
        for edge in long {
            let (from, to) = layers(edge);
            let lanes = &mut lanes[usize::from(from < to)];
            let shared = lanes.iter().position(|&(block, _)| block == edge.to);
            let lane =
                shared.or_else(|| lanes.iter().position(|&(_, last)| last < from.min(to))).unwrap_or(lanes.len());
            lanes.resize(lanes.len().max(lane + 1), (0, 0));
            lanes[lane] = (edge.to, lanes[lane].1.max(from).max(to));
            edge.lane = Some(lane);
        }
        self.lanes = lanes.map(|lanes| lanes.len());
    }

    fn write_edge(&self, out: &mut fmt::Formatter, edge: &Edge) -> fmt::Result {
        let (from, to) = (self.frames[edge.from], self.frames[edge.to]);
        let (start, end) = (from.x + from.width / 2, to.x + to.width / 2);
        let goes_back = to.layer <= from.layer;
        let class = if goes_back { " class=\"back\"" } else { "" };
        let (below, above) = (self.bottoms[from.layer], to.y - LAYER_GAP / 3);
        write!(out, "<path{class} d=\"M{start} {}V{below}", from.y + from.height)?;
        match edge.lane {
            None => write!(out, "C{start} {above} {end} {} {end} {}", below + LAYER_GAP / 3, to.y - 4)?,
            Some(lane) => {
                let offset = (lane * LANE_WIDTH) as isize;
                let x = if goes_back { -offset } else { self.width as isize + offset };
                write!(out, "v{}H{x}V{above}H{end}", LAYER_GAP / 3)?;
            }
        }
        writeln!(out, "V{}m-3 -5l3 5l3 -5\"/>", to.y)
    }
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [left, right] = self.lanes.map(|lanes| lanes * LANE_WIDTH + PADDING);
        let (width, height) = (left + self.width + right, self.bottoms.last().unwrap_or(&0) + LAYER_GAP / 2);
        write!(out, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" ")?;
        writeln!(out, "viewBox=\"-{left} 0 {width} {height}\">")?;
        writeln!(out, "<title>{}</title><style>{STYLE}</style>", escape(self.title))?;
        self.edges.iter().try_for_each(|edge| self.write_edge(out, edge))?;
        for (index, (&Frame { x, y, width, height, .. }, lines)) in self.frames.iter().zip(&self.texts).enumerate() {
            write!(out, "<g data-name=\"b{index}\">")?;
            write!(out, "<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"4\"/>")?;
            for (line, number) in lines.iter().zip(1..) {
                write!(out, "<text x=\"{}\" y=\"{}\">{}</text>", x + PADDING, y + number * LINE_HEIGHT, escape(line))?;
            }
            writeln!(out, "</g>")?;
        }
        writeln!(out, "</svg>")
    }
}

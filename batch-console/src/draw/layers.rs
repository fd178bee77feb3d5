//! Where the boxes and arrows of a directed graph go, from top to bottom.
//!
//! Boxes are in the even layers. An arrow has a point of its own in each layer that it crosses, so
//! it goes around boxes, and the first of those points has room for its label.

/// The space between neighbours in a layer.
const GAP: f64 = 16.0;

pub(super) struct Edge {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) label_width: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Spot {
    /// The horizontal position of the spot's centre.
    pub(super) x: f64,
    pub(super) layer: usize,
}

pub(super) struct Layout {
    pub(super) nodes: Vec<Spot>,
    /// For each edge, its spots from its upper node to its lower one.
    pub(super) edges: Vec<Vec<Spot>>,
    pub(super) width: f64,
    pub(super) layers: usize,
}

/// A node, or a point of an edge.
struct Item {
    layer: usize,
    width: f64,
    above: Vec<usize>,
    x: f64,
}

/// Lays out nodes of these widths, starting from the first. No edge may end where it starts.
pub(super) fn lay_out(widths: &[f64], edges: &[Edge]) -> Layout {
    let order = downwards(widths.len(), edges);
    // An edge that closes a loop is laid out as if it led down.
    let ends = |edge: &Edge| {
        if order[edge.from] < order[edge.to] { (edge.from, edge.to) } else { (edge.to, edge.from) }
    };
    let mut items: Vec<_> =
        widths.iter().map(|&width| Item { layer: 0, width, above: Vec::new(), x: 0.0 }).collect();
    let mut by_start: Vec<_> = edges.iter().map(ends).collect();
    by_start.sort_by_key(|(upper, _)| order[*upper]);
    for (upper, lower) in by_start {
        items[lower].layer = items[lower].layer.max(items[upper].layer + 2);
    }
    let mut chains = Vec::new();
    for edge in edges {
        let (upper, lower) = ends(edge);
        let mut chain = vec![upper];
        for layer in items[upper].layer + 1..items[lower].layer {
            let width = if chain.len() == 1 { edge.label_width } else { 0.0 };
            items.push(Item { layer, width, above: chain[chain.len() - 1..].to_vec(), x: 0.0 });
            chain.push(items.len() - 1);
        }
        items[lower].above.extend(chain.last());
        chain.push(lower);
        chains.push(chain);
    }

    let layers = items.iter().map(|item| item.layer + 1).max().unwrap_or(0);
    (0..layers).for_each(|layer| spread(&mut items, layer));
    let left = items.iter().map(|item| item.x - item.width / 2.0).fold(f64::MAX, f64::min);
    let right = items.iter().map(|item| item.x + item.width / 2.0).fold(f64::MIN, f64::max);
    let spot = |at: usize| Spot { x: items[at].x - left, layer: items[at].layer };
    let edges = chains.into_iter().map(|chain| chain.into_iter().map(spot).collect()).collect();
    Layout { nodes: (0..widths.len()).map(spot).collect(), edges, width: right - left, layers }
}

/// Each node's place in an order in which only the edges that close a loop lead back.
fn downwards(nodes: usize, edges: &[Edge]) -> Vec<usize> {
    fn finish(node: usize, edges: &[Edge], places: &mut [Option<usize>], free: &mut usize) {
        if places[node].is_none() {
            places[node] = Some(0);
            for edge in edges.iter().filter(|edge| edge.from == node) {
                finish(edge.to, edges, places, free);
            }
            *free -= 1;
            places[node] = Some(*free);
        }
    }
    let (mut places, mut free) = (vec![None; nodes], nodes);
    (0..nodes).for_each(|node| finish(node, edges, &mut places, &mut free));
    places.into_iter().flatten().collect()
}

/// Puts each item of a layer beneath those that lead to it, as nearly as its neighbours allow.
fn spread(items: &mut [Item], layer: usize) {
    let wish = |item: &Item| {
        item.above.iter().map(|at| items[*at].x).sum::<f64>() / item.above.len().max(1) as f64
    };
    let in_layer = items.iter().enumerate().filter(|(_, item)| item.layer == layer);
    let mut in_layer: Vec<_> = in_layer.map(|(at, item)| (at, wish(item))).collect();
    in_layer.sort_by(|a, b| a.1.total_cmp(&b.1));
    // Neighbours that touch move together, by the mean of the distances that each should move.
    let (mut packed, mut end, mut runs) = (Vec::new(), 0.0, Vec::<(f64, usize)>::new());
    for &(at, wish) in &in_layer {
        let middle = end + items[at].width / 2.0;
        packed.push(middle);
        end += items[at].width + GAP;
        let (mut sum, mut count) = (wish - middle, 1);
        while let Some(last) = runs.pop_if(|last| last.0 / last.1 as f64 > sum / count as f64) {
            (sum, count) = (sum + last.0, count + last.1);
        }
        runs.push((sum, count));
    }
    let shifts =
        runs.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count));
    for (((at, _), middle), shift) in in_layer.into_iter().zip(packed).zip(shifts) {
        items[at].x = middle + shift;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_never_overlap_and_arrows_cross_each_layer_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let widths: Vec<_> =
                (0..random.usize(1..12)).map(|_| f64::from(random.u8(20..))).collect();
            let mut node = || random.usize(..widths.len());
            let edges =
                (0..widths.len() * 2).map(|_| Edge { from: node(), to: node(), label_width: 30.0 });
            let edges: Vec<_> = edges.filter(|edge| edge.from != edge.to).collect();
            let layout = lay_out(&widths, &edges);
            for (a, one) in layout.nodes.iter().enumerate() {
                assert!(
                    one.x - widths[a] / 2.0 > -0.01
                        && one.x + widths[a] / 2.0 < layout.width + 0.01
                );
                for (b, other) in
                    layout.nodes[..a].iter().enumerate().filter(|node| node.1.layer == one.layer)
                {
                    assert!((one.x - other.x).abs() > (widths[a] + widths[b]) / 2.0);
                }
            }
            for spots in &layout.edges {
                assert!(
                    spots.len() >= 3
                        && spots.windows(2).all(|two| two[0].layer + 1 == two[1].layer)
                );
            }
        }
    }
}

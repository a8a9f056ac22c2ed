//! A list of cells, which is not told when one of them stops mattering.

use std::collections::VecDeque;
use std::sync::Arc;

use super::AnyCell;

pub(crate) type Cells = VecDeque<Arc<AnyCell>>;

/// Pruning before the list grows keeps it in proportion to the cells that matter.
#[inline(always)]
pub(crate) fn push_pruning(
    cells: &mut Cells,
    cell: Arc<AnyCell>,
    matters: impl Fn(&AnyCell) -> bool,
) {
    if cells.len() == cells.capacity() {
        cells.retain(|cell| matters(cell));
        cells.reserve(cells.len());
    }
    cells.push_back(cell);
}

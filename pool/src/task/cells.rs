//! A list of cells from which the finished ones are pruned now and then.

use std::collections::VecDeque;
use std::sync::Arc;

use super::AnyCell;

pub(crate) type Cells = VecDeque<Arc<AnyCell>>;

/// Pruning just before the list would grow keeps it in proportion to the cells that still matter.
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

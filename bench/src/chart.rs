//! The chart: each pool's advantage over the peer of each row, on a log scale.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::pools::PoolName;
use crate::results::{Results, RowResult};
use crate::workloads::Target;

/// The axis spans this many doublings each way. Ratios beyond it sit on its edge.
const DOUBLINGS: f64 = 5.0;
const ROW_HEIGHT: u32 = 34;
const LEGEND_HEIGHT: u32 = 70;
const FONT: (&str, u32) = ("sans-serif", 16);

/// Okabe and Ito's palette, which colour-blind readers can tell apart, a grey and a brown.
pub fn colour(pool: PoolName) -> RGBColor {
    match pool {
        PoolName::Ctlpool => RGBColor(0, 114, 178),
        PoolName::Threadpool => RGBColor(230, 159, 0),
        PoolName::Rayon => RGBColor(0, 158, 115),
        PoolName::Tokio => RGBColor(204, 121, 167),
        PoolName::Blocking => RGBColor(86, 180, 233),
        PoolName::RustyPool => RGBColor(240, 228, 66),
        PoolName::Qubit => RGBColor(153, 153, 153),
        PoolName::Scheduled => RGBColor(102, 51, 0),
        PoolName::Java => RGBColor(213, 94, 0),
        PoolName::Ring => BLACK,
    }
}

/// A pool's mark, as a radius and a style. Those that are not Rust peers are hollow.
fn mark(pool: PoolName) -> (i32, ShapeStyle) {
    match pool {
        PoolName::Ctlpool => (7, colour(pool).filled()),
        peer if peer.is_rust_peer() => (4, colour(pool).filled()),
        _ => (5, colour(pool).stroke_width(2)),
    }
}

fn position(ratio: f64) -> f64 {
    ratio.log2().clamp(-DOUBLINGS, DOUBLINGS)
}

pub fn tick(position: &f64) -> String {
    let factor = position.abs().exp2();
    if *position < 0.0 {
        format!("1/{factor:.0}")
    } else {
        format!("{factor:.0}×")
    }
}

/// The median of the peer that the row's first target is judged against.
fn baseline(row: &RowResult) -> Option<f64> {
    let comparison = row.verdicts.first()?.comparison.as_ref()?;
    Some(row.summary(comparison.peer)?.median)
}

pub fn draw(results: &Results, path: &Path) -> Result<()> {
    let rows: Vec<_> = results
        .rows
        .iter()
        .filter_map(|row| Some((row, baseline(row)?)))
        .collect();
    let pools: BTreeSet<_> = rows
        .iter()
        .flat_map(|(row, _)| row.pools.keys().copied())
        .collect();
    let lines = rows.len().max(1) as u32;
    let size = (1040, LEGEND_HEIGHT + 70 + ROW_HEIGHT * lines);
    let page = SVGBackend::new(path, size).into_drawing_area();
    page.fill(&WHITE)?;
    let left = TextStyle::from(FONT).pos(Pos::new(HPos::Left, VPos::Center));
    let right = left.pos(Pos::new(HPos::Right, VPos::Center));

    let title = "Against the peer of each row. Dots are medians, lines are ranges, and a bar is ctlpool's target.";
    page.draw_text(title, &left, (20, 20))?;
    for (x, &pool) in (28..).step_by(102).zip(&pools) {
        let (radius, style) = mark(pool);
        page.draw(&Circle::new((x, 50), radius, style))?;
        page.draw_text(&pool.to_string(), &left, (x + 12, 50))?;
    }

    let mut chart = ChartBuilder::on(&page)
        .margin_top(LEGEND_HEIGHT)
        .margin_left(340)
        .margin_right(30)
        .x_label_area_size(60)
        .build_cartesian_2d(-DOUBLINGS..DOUBLINGS, f64::from(lines)..0.0)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .max_light_lines(0)
        .x_labels(11)
        .x_label_formatter(&tick)
        .x_desc("times better than the peer (ratios beyond the axis sit on its edge)")
        .label_style(FONT)
        .draw()?;
    let plot = chart.plotting_area();
    plot.draw(&PathElement::new(
        [(0.0, 0.0), (0.0, f64::from(lines))],
        BLACK,
    ))?;

    for (line, (row, baseline)) in (0..).zip(rows) {
        let top = f64::from(line);
        if line % 2 == 0 {
            let corners = [(-DOUBLINGS, top), (DOUBLINGS, top + 1.0)];
            plot.draw(&Rectangle::new(corners, BLACK.mix(0.05).filled()))?;
        }
        let (x, y) = chart.backend_coord(&(-DOUBLINGS, top + 0.5));
        page.draw_text(row.label, &right, (x - 12, y))?;
        if let Target::Ratio(_, least) | Target::EveryRun(_, least) = row.verdicts[0].target {
            let ends = [(position(least), top + 0.1), (position(least), top + 0.9)];
            plot.draw(&PathElement::new(
                ends,
                colour(PoolName::Ctlpool).stroke_width(3),
            ))?;
        }
        // Each pool has its own height within the row, so that ranges do not hide each other.
        for (slot, &pool) in (0..).zip(&pools) {
            let Some(summary) = row.summary(pool) else {
                continue;
            };
            let y = top + 0.25 + 0.07 * f64::from(slot);
            let at = |measurement: f64| (position(baseline / measurement), y);
            let (radius, style) = mark(pool);
            plot.draw(&PathElement::new(
                [at(summary.max), at(summary.min)],
                colour(pool),
            ))?;
            plot.draw(&Circle::new(at(summary.median), radius, style))?;
        }
    }
    Ok(page.present()?)
}

//! The sweep as a grid of panels, one for each curve, all on the same log scale.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::series::{Curve, Sweep};
use crate::chart::{colour, tick};
use crate::pools::PoolName;

const COLUMNS: usize = 4;
const PANEL: (u32, u32) = (270, 230);
const TITLE_HEIGHT: u32 = 56;
/// The axis spans this many doublings each way.
const DOUBLINGS: f64 = 4.0;
const FONT: (&str, u32) = ("sans-serif", 15);

pub fn draw(sweep: &Sweep, path: &Path) -> Result<()> {
    let rows = sweep.curves.len().div_ceil(COLUMNS);
    let size = (
        PANEL.0 * COLUMNS as u32,
        TITLE_HEIGHT + PANEL.1 * rows as u32,
    );
    let page = SVGBackend::new(path, size).into_drawing_area();
    page.fill(&WHITE)?;
    let (title, grid) = page.split_vertically(TITLE_HEIGHT);
    let lines = [
        "The peer's time over ctlpool's: above 1×, ctlpool is ahead, and in the shaded half it is behind.".to_owned(),
        format!(
            "Dots are medians of {} runs on {} cores, and bands span the worst run to the best. Ratios beyond the axis sit on its edge.",
            sweep.conditions.samples, sweep.conditions.cores
        ),
    ];
    for (y, line) in (12..).step_by(20).zip(lines) {
        title.draw_text(&line, &TextStyle::from((FONT.0, 17)), (14, y))?;
    }
    for (area, curve) in grid.split_evenly((rows, COLUMNS)).iter().zip(&sweep.curves) {
        panel(area, curve)?;
    }
    Ok(page.present()?)
}

fn panel(area: &DrawingArea<SVGBackend<'_>, Shift>, curve: &Curve) -> Result<()> {
    let peers: Vec<_> = curve
        .subject
        .peers
        .iter()
        .map(ToString::to_string)
        .collect();
    // The points are evenly spaced, whatever their values.
    let last = (curve.points.len() - 1) as f64;
    let mut chart = ChartBuilder::on(area)
        .caption(
            format!("{} ({})", curve.subject.label, peers.join(", ")),
            FONT,
        )
        .margin(8)
        .margin_right(18)
        .x_label_area_size(38)
        .y_label_area_size(36)
        .build_cartesian_2d(0.0..last, -DOUBLINGS..DOUBLINGS)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .x_labels(curve.points.len())
        .y_labels(9)
        .y_label_formatter(&tick)
        .x_label_formatter(&|&index| curve.axis.show(curve.points[index.round() as usize].value))
        .x_desc(curve.axis.label())
        .label_style(FONT)
        .draw()?;
    let plot = chart.plotting_area();
    plot.draw(&Rectangle::new(
        [(0.0, 0.0), (last, -DOUBLINGS)],
        BLACK.mix(0.05).filled(),
    ))?;
    plot.draw(&PathElement::new([(0.0, 0.0), (last, 0.0)], BLACK))?;

    let (mut lows, mut medians, mut highs) = (Vec::new(), Vec::new(), Vec::new());
    for (index, point) in curve.points.iter().enumerate() {
        let at = |ratio: f64| (index as f64, ratio.log2().clamp(-DOUBLINGS, DOUBLINGS));
        match &point.comparison {
            Some(comparison) => {
                lows.push(at(comparison.ratio.min));
                medians.push(at(comparison.ratio.median));
                highs.push(at(comparison.ratio.max));
            }
            // A sample failed or timed out, and the line must not pass over that unmarked.
            None => plot.draw(&Cross::new(at(1.0), 5, RED.stroke_width(2)))?,
        }
    }
    let ink = colour(PoolName::Ctlpool);
    lows.extend(highs.into_iter().rev());
    plot.draw(&Polygon::new(lows, ink.mix(0.25)))?;
    for &median in &medians {
        plot.draw(&Circle::new(median, 3, ink.filled()))?;
    }
    Ok(plot.draw(&PathElement::new(medians, ink.stroke_width(2)))?)
}

//! Draws speed-ups as horizontal bars, in SVG.

use std::fmt::Write;

const WIDTH: f64 = 720.0;
const ROW: f64 = 24.0;
/// Where the bars start, and how long the longest is.
const AXIS: f64 = 250.0;
const LONGEST: f64 = 400.0;

/// A group of bars. The last is ours, and is drawn in colour.
pub struct Panel {
    pub title: String,
    pub bars: Vec<(&'static str, f64)>,
}

pub fn draw(panels: &[Panel]) -> String {
    let largest = panels.iter().flat_map(|panel| &panel.bars).map(|&(_, value)| value).fold(1.0, f64::max);
    let heading = "Speed relative to clang -O3: geometric mean, one thread, longer is faster";
    let mut body = format!("<text x='16' y='{ROW}' font-size='15' font-weight='bold'>{heading}</text>\n");
    let mut y = ROW;
    for Panel { title, bars } in panels {
        y += 1.5 * ROW;
        writeln!(body, "<text x='16' y='{y}' font-weight='bold'>{title}</text>").unwrap();
        for (at, (label, value)) in bars.iter().enumerate() {
            y += ROW;
            let colour = if at + 1 == bars.len() { "#0b6bcb" } else { "#a8b1bb" };
            let (top, length) = (y - 13.0, (LONGEST * value / largest).round());
            writeln!(
                body,
                "<text x='{}' y='{y}' text-anchor='end'>{label}</text>\n\
                 <rect x='{AXIS}' y='{top}' width='{length}' height='17' fill='{colour}'/>\n\
                 <text x='{}' y='{y}'>{value:.2}x</text>",
                AXIS - 8.0,
                AXIS + length + 6.0
            )
            .unwrap();
        }
    }
    // The background keeps the text readable on a dark page.
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' font-family='sans-serif' \
         font-size='13' fill='#1f2328'>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        y + ROW
    )
}

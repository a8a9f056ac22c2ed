//! A machine's states and steps as a Mermaid state diagram.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use ctlpool_core::{Event, Step, Terms};

use super::{Node, events, guards, title};

/// A label, and the terms under which it applies.
type Label = (String, BTreeSet<Terms>);

#[derive(Default)]
struct Drawing {
    /// Each box's title, and the terms that come to it.
    boxes: Vec<(String, BTreeSet<Terms>)>,
    /// `None` is the start or the end.
    arrows: Vec<(Option<usize>, Option<usize>, Vec<Label>)>,
}

/// The diagram of a machine with these `states`, of which callers begin at `entries`.
pub(super) fn draw(entries: &[Box<dyn Node>], states: &[Box<dyn Node>]) -> String {
    let mut drawing = Drawing::default();
    for entry in entries {
        let to = drawing.box_of(&**entry);
        drawing.arrow(None, Some(to), String::new(), None);
    }
    for state in states {
        let from = drawing.box_of(&**state);
        let mut guards = BTreeMap::new();
        for &event in events(&**state) {
            let (Some(step), Some(label)) =
                (state.follow(event), label(&**state, event, &mut guards))
            else {
                continue;
            };
            let to = match step {
                Step::Next(next) => Some(drawing.box_of(&*next)),
                Step::Done(outcome) if outcome == "()" => None,
                Step::Done(outcome) => Some(drawing.box_named(format!("return {outcome}"))),
            };
            drawing.arrow(Some(from), to, label, terms(&**state));
        }
    }
    drawing.mermaid()
}

/// What to write on a step's arrow. A step inside an inner machine has no arrow.
fn label(
    node: &dyn Node,
    event: Event,
    guards: &mut BTreeMap<Option<Step<String, String>>, String>,
) -> Option<String> {
    let target = |event| Some(node.follow(event)?.nest(|next| title(&*next), Step::Done));
    match (node.inner(), event) {
        (Some(inner), _) => match inner.follow(event)? {
            Step::Next(_) => None,
            Step::Done(outcome) => Some(outcome.replace("()", "")),
        },
        (None, Event::Done) => Some(String::new()),
        (None, Event::Loaded(_)) => {
            let to = target(event);
            let describe = || guards::describe(|other| target(other) == to);
            Some(guards.entry(to.clone()).or_insert_with(describe).clone())
        }
        (None, _) => format!("{event:?}")
            .split(['(', ')'])
            .nth(1)
            .map(str::to_owned),
    }
}

/// The terms that a state carries. One box stands for the state under all terms.
fn terms(node: &dyn Node) -> Option<Terms> {
    let title = title(node);
    Terms::ALL
        .into_iter()
        .find(|terms| title.contains(&format!("({terms:?}")))
}

impl Drawing {
    fn box_of(&mut self, node: &dyn Node) -> usize {
        let Some(terms) = terms(node) else {
            return self.box_named(title(node));
        };
        let index = self.box_named(title(node).replacen(&format!("({terms:?}"), "(terms", 1));
        self.boxes[index].1.insert(terms);
        index
    }

    fn box_named(&mut self, title: String) -> usize {
        let known = self.boxes.iter().position(|(other, _)| *other == title);
        known.unwrap_or_else(|| {
            self.boxes.push((title, BTreeSet::new()));
            self.boxes.len() - 1
        })
    }

    fn arrow(
        &mut self,
        from: Option<usize>,
        to: Option<usize>,
        text: String,
        terms: Option<Terms>,
    ) {
        let known = self
            .arrows
            .iter()
            .position(|arrow| (arrow.0, arrow.1) == (from, to));
        let index = known.unwrap_or_else(|| {
            self.arrows.push((from, to, Vec::new()));
            self.arrows.len() - 1
        });
        let labels = &mut self.arrows[index].2;
        match labels.iter_mut().find(|label| label.0 == text) {
            Some(label) => label.1.extend(terms),
            None => labels.push((text, terms.into_iter().collect())),
        }
    }

    fn mermaid(&self) -> String {
        let mut out = String::from("stateDiagram-v2\n");
        for (index, (title, _)) in self.boxes.iter().enumerate() {
            let _ = writeln!(out, "    state \"{title}\" as s{index}");
        }
        let name =
            |end: Option<usize>| end.map_or_else(|| "[*]".to_owned(), |index| format!("s{index}"));
        for (from, to, labels) in &self.arrows {
            let words = |(text, terms): &Label| match from {
                Some(from) if *terms != self.boxes[*from].1 => {
                    format!("{text} [{}]", list(terms, &self.boxes[*from].1))
                }
                _ => text.clone(),
            };
            let labels: Vec<String> = labels.iter().map(words).collect();
            let line = format!(
                "    {} --> {}: {}",
                name(*from),
                name(*to),
                labels.join(", ")
            );
            let _ = writeln!(out, "{}", line.trim_end_matches([':', ' ']));
        }
        out
    }
}

/// Names `some` of `all` terms. Those that are there with every policy are named once.
fn list(some: &BTreeSet<Terms>, all: &BTreeSet<Terms>) -> String {
    let kind = |terms: &Terms| format!("{terms:?}").split('(').next().map(str::to_owned);
    let name = |terms: &Terms| {
        let is_whole = all.difference(some).all(|other| kind(other) != kind(terms));
        kind(terms)
            .filter(|_| is_whole)
            .unwrap_or_else(|| format!("{terms:?}"))
    };
    let mut names: Vec<String> = some.iter().map(name).collect();
    names.dedup();
    names.join(" ")
}

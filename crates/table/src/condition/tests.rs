use super::*;
use fastrand::Rng;
use segtools_base::ErrorKind;

const UNIT: Option<&str> = Some("nanometer");
/// Ids lie just below this, where floats cannot tell them apart.
const TOP: u64 = u64::MAX;

fn headings() -> Vec<Heading> {
    let heading = |name: &str, kind, power| Heading { name: name.to_owned(), kind, power };
    vec![
        heading("label", Kind::UInt, 0),
        heading("offset", Kind::Int, 0),
        heading("area", Kind::Float, 2),
        heading("mean of (a)", Kind::Float, 0),
        heading("touches_border", Kind::Bool, 0),
    ]
}

/// A row. Its values come from a few, so that comparisons often meet equality.
#[derive(Debug)]
struct Object {
    label: u64,
    offset: i64,
    /// In square micrometres.
    area: u32,
    mean: f64,
    touches_border: bool,
}

impl Object {
    fn random(random: &mut Rng) -> Self {
        Self {
            label: TOP - random.u64(0..4),
            offset: random.i64(-2..3),
            area: random.u32(1..5),
            mean: random.choice([-0.5, 0.0, 0.25, f64::NAN]).unwrap(),
            touches_border: random.bool(),
        }
    }

    fn cell(&self, column: usize) -> Cell<'static> {
        // The area is a little off, as one computed from a voxel size is.
        let area = f64::from(self.area) * 1e6 * (1.0 + 1e-13);
        [
            Cell::Integer(self.label.into()),
            Cell::Integer(self.offset.into()),
            Cell::Float(area),
            Cell::Float(self.mean),
            Cell::Bool(self.touches_border),
        ][column]
    }
}

/// A condition's text, and its truth for each object by Rust's own operators.
struct Sample {
    text: String,
    truths: Vec<bool>,
    /// How tightly the text holds together: 0 for `or`, 1 for `and`, and 2 for the rest.
    binding: u8,
}

impl Sample {
    fn random(random: &mut Rng, objects: &[Object], depth: u32) -> Self {
        match if depth == 0 { 0 } else { random.u8(0..6) } {
            0 => Self::leaf(random, objects),
            1 => {
                let inner = Self::random(random, objects, depth - 1);
                let text = format!("{} {}", keyword(random, "not"), inner.operand(random, 2));
                Self { text, truths: inner.truths.iter().map(|truth| !truth).collect(), binding: 2 }
            }
            choice => {
                let is_and = choice % 2 == 0;
                let binding = u8::from(is_and);
                let left = Self::random(random, objects, depth - 1);
                let right = Self::random(random, objects, depth - 1);
                let word = keyword(random, if is_and { "and" } else { "or" });
                let text = format!("{} {word} {}", left.operand(random, binding), right.operand(random, binding));
                let pairs = left.truths.iter().zip(&right.truths);
                Self { text, truths: pairs.map(|(&a, &b)| if is_and { a && b } else { a || b }).collect(), binding }
            }
        }
    }

    fn leaf(random: &mut Rng, objects: &[Object]) -> Self {
        let limit = Object::random(random);
        match random.u8(0..8) {
            0 => Self::comparison(random, objects, "label", &limit.label.to_string(), limit.label, |row| row.label),
            1 => Self::comparison(random, objects, "offset", &limit.offset.to_string(), limit.offset, |row| row.offset),
            2 => Self::comparison(random, objects, "`offset`", "-.5", -0.5, |row| row.offset as f64),
            3 => Self::comparison(random, objects, "area", &format!("{}um2", limit.area), limit.area, |row| row.area),
            4 => Self::comparison(random, objects, "area", &format!("{}e6", limit.area), limit.area, |row| row.area),
            5 => Self::comparison(random, objects, "\"mean of (a)\"", "0.25", 0.25, |row| row.mean),
            6 => Self::comparison(random, objects, "touches_border", "1", true, |row| row.touches_border),
            _ => {
                let forms = [("", true), (" == True", true), ("!=false", true), (" = FALSE", false)];
                let (ending, passing) = random.choice(forms).unwrap();
                let truths = objects.iter().map(|row| row.touches_border == passing).collect();
                Self { text: format!("touches_border{ending}"), truths, binding: 2 }
            }
        }
    }

    fn comparison<T: PartialOrd + Copy>(
        random: &mut Rng,
        objects: &[Object],
        column: &str,
        limit_text: &str,
        limit: T,
        value: impl Fn(&Object) -> T,
    ) -> Self {
        let operator = random.choice(["<", "<=", ">", ">=", "==", "=", "!="]).unwrap();
        let compare = |left: T, right: T| match operator {
            "<" => left < right,
            "<=" => left <= right,
            ">" => left > right,
            ">=" => left >= right,
            "!=" => left != right,
            _ => left == right,
        };
        let gap = random.choice(["", " ", "\t "]).unwrap();
        let values = objects.iter().map(value);
        if random.bool() {
            let text = format!("{column}{gap}{operator}{gap}{limit_text}");
            Self { text, truths: values.map(|value| compare(value, limit)).collect(), binding: 2 }
        } else {
            let text = format!("{limit_text}{gap}{operator}{gap}{column}");
            Self { text, truths: values.map(|value| compare(limit, value)).collect(), binding: 2 }
        }
    }

    /// The text, in brackets where it needs them, and now and then where it does not.
    fn operand(&self, random: &mut Rng, binding: u8) -> String {
        if self.binding < binding || random.u8(0..5) == 0 { format!("({})", self.text) } else { self.text.clone() }
    }
}

fn keyword(random: &mut Rng, word: &str) -> String {
    if random.bool() { word.to_uppercase() } else { word.to_owned() }
}

#[test]
fn random_conditions_mean_what_they_say() {
    let mut random = Rng::with_seed(1);
    let objects = Vec::from_iter((0..40).map(|_| Object::random(&mut random)));
    let headings = headings();
    for round in 0..3000 {
        let sample = Sample::random(&mut random, &objects, round % 5);
        let condition = Condition::parse(&sample.text, &headings, UNIT).unwrap();
        for (object, truth) in objects.iter().zip(sample.truths) {
            assert_eq!(condition.holds(&|column| object.cell(column)), truth, "{} for {object:?}", sample.text);
        }
        for (place, heading) in headings.iter().enumerate() {
            assert_eq!(condition.reads(place), sample.text.contains(&heading.name), "{}", sample.text);
        }
    }
}

type Formula = fn(f64, f64, f64) -> f64;

/// Random arithmetic, and its value for each object by Rust's own operators.
fn random_term(random: &mut Rng, objects: &[Object], depth: u32) -> (String, Vec<f64>) {
    let of_each = |value: &dyn Fn(&Object) -> f64| Vec::from_iter(objects.iter().map(value));
    match random.u8(0..if depth == 0 { 3 } else { 9 }) {
        0 => ("offset".to_owned(), of_each(&|row| row.offset as f64)),
        1 => ("`mean of (a)`".to_owned(), of_each(&|row| row.mean)),
        2 => ("25e-1".to_owned(), of_each(&|_| 2.5)),
        _ => {
            let [(a, first), (b, second), (c, third)] = [(); 3].map(|()| random_term(random, objects, depth - 1));
            let forms: [(&str, Formula); 5] = [
                ("(A-B-C)", |a, b, c| a - b - c),
                ("(A + B*C)", |a, b, c| a + b * c),
                ("(A/4 * B - -C)", |a, b, c| a / 4.0 * b + c),
                ("(-A**2 + B/2**3**0*C)", |a, b, c| -(a * a) + b / 2.0 * c),
                ("((A - B) * C)", |a, b, c| (a - b) * c),
            ];
            let (form, value) = random.choice(forms).unwrap();
            let values = (0..objects.len()).map(|row| value(first[row], second[row], third[row]));
            (form.replace('A', &a).replace('B', &b).replace('C', &c), values.collect())
        }
    }
}

#[test]
fn arithmetic_means_what_it_does_in_python() {
    let mut random = Rng::with_seed(2);
    let objects = Vec::from_iter((0..40).map(|_| Object::random(&mut random)));
    for _ in 0..1000 {
        let [(left, lefts), (right, rights)] = [(); 2].map(|()| random_term(&mut random, &objects, 2));
        let text = format!("not ({left} <= {right})");
        let condition = Condition::parse(&text, &headings(), UNIT).unwrap();
        for (row, object) in objects.iter().enumerate() {
            assert_ne!(condition.holds(&|column| object.cell(column)), lefts[row] <= rights[row], "{text} {object:?}");
        }
    }
}

#[test]
fn units_and_large_ids_go_through_arithmetic_and_names_may_hold_signs() {
    let mut headings = headings();
    headings[1].name = "GFP-A/2".to_owned();
    let object = Object { label: TOP - 1, offset: 2, area: 4, mean: 0.0, touches_border: true };
    let long = format!("{}area > 0", "1+".repeat(20_000));
    for text in [
        "area ** (1/2) == 2um",
        "area / 2um == 2000nm",
        "area - 1um2 == 3 * 1um * 1um",
        "label + 1 == 18446744073709551615 and label - 1 != label",
        "GFP-A/2-1 == touches_border",
        "GFP-A/2 / 0 > 1e300",
        &long,
    ] {
        assert!(Condition::parse(text, &headings, UNIT).unwrap().holds(&|column| object.cell(column)), "{text:.60}");
    }
}

#[test]
fn any_text_parses_or_is_an_error_that_points_into_it() {
    let words = Vec::from_iter("(|)|not | and | or |area|touches_border|<|=|!|5|-|*|e|µm²|`|\"| |é".split('|'));
    let headings = headings();
    let mut random = Rng::with_seed(1);
    let mut parsed = 0;
    for _ in 0..20_000 {
        let text = String::from_iter((0..random.usize(0..7)).map(|_| words[random.usize(..words.len())]));
        match Condition::parse(&text, &headings, UNIT) {
            Ok(_) => parsed += 1,
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Usage);
                let message = error.to_string();
                let caret = message.lines().last().unwrap().trim_end_matches('^');
                assert!(caret.trim().is_empty() && caret.len() <= 2 + text.chars().count(), "{message}");
            }
        }
    }
    assert!((50..5000).contains(&parsed), "{parsed}");
}

#[test]
fn mistakes_are_named() {
    let deep = "(".repeat(100_000);
    for (text, unit, expected) in [
        ("size > 3", UNIT, "at character 1: there is no column 'size'; the columns are label, offset"),
        ("intensity_mean > 3", UNIT, "without --intensity"),
        ("area > 3um3", UNIT, "at character 8: area takes a unit such as um2"),
        ("3um < offset", UNIT, "at character 1: offset has no unit"),
        ("area > 3um2", None, "pass --voxel-size and --unit"),
        ("area * 2 + 1um > 3", UNIT, "at character 12: area * 2 takes a unit such as um2"),
        ("offset / area > 1um", UNIT, "is no length, area or volume"),
        ("area > 2 * size", UNIT, "at character 12: there is no column 'size'"),
        ("(area + 1)", UNIT, "expected <, <="),
        ("area => 3", UNIT, "expected <, <="),
        ("(area > 3", UNIT, "expected ')'"),
        ("1 < area < 3", UNIT, "at character 10: expected 'and', 'or' or the end"),
        (&deep, UNIT, "too deep"),
    ] {
        let message = Condition::parse(text, &headings(), unit).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

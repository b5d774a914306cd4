//! How near a run comes to the best that any order could do.

use fastrand::Rng;

use crate::sandbox::{Sandbox, lines};

const TASKS: usize = 40;
const AT_ONCE: f64 = 5.0;
const SEEDS: u64 = 6;

pub fn run() {
    let ratios: Vec<[f64; 2]> = (1..=SEEDS).map(one_graph).collect();
    for (column, what) in ["first run", "with history"].into_iter().enumerate() {
        let of_runs = || ratios.iter().map(|ratios| ratios[column]);
        let (mean, worst) = (
            of_runs().sum::<f64>() / SEEDS as f64,
            of_runs().fold(0.0, f64::max),
        );
        println!("  {what:14} {mean:.3} of the lower bound on average, {worst:.3} at worst");
    }
}

/// The time of a first and a second run over the lower bound.
fn one_graph(seed: u64) -> [f64; 2] {
    let mut random = Rng::with_seed(seed);
    let (mut work, mut finishes) = (0.0, Vec::<f64>::new());
    let tasks = lines(TASKS, |n| {
        // From 0.2 to 4 seconds, most of them short.
        let seconds = (20.0 * 20f64.powf(random.f64())).round() / 100.0;
        let mut needs: Vec<usize> = (0..random.usize(0..=2).min(n))
            .map(|_| random.usize(..n))
            .collect();
        needs.dedup();
        work += seconds;
        finishes.push(seconds + needs.iter().map(|&need| finishes[need]).fold(0.0, f64::max));
        let needs: Vec<String> = needs.iter().map(|need| format!("t{need}")).collect();
        format!(
            "  t{n}: {{ run: sleep {seconds}; echo x > f{n}, owns: f{n}, needs: [{}] }}",
            needs.join(", ")
        )
    });
    let bound = finishes.iter().copied().fold(work / AT_ONCE, f64::max);
    let sandbox = Sandbox::with_files(100, 1);
    sandbox.write("fleet.yaml", &format!("tasks:\n{tasks}"));
    let ratios = ["apply --yes", "apply --yes --force *"].map(|arguments| {
        let timing = sandbox.fleet(arguments);
        assert_eq!(
            timing.stdout.matches("1 file in").count(),
            TASKS,
            "not every task ran"
        );
        timing.seconds / bound
    });
    println!(
        "  seed {seed}: lower bound {bound:.2} s, first run {:.3}, with history {:.3}",
        ratios[0], ratios[1]
    );
    ratios
}

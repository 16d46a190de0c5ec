// Runs a hot function below ten calls, and now and then one that is new, until it is killed.
function hot(n) {
    let x = 0;
    for (let i = 0; i < n; i++) x = (x * 31 + i) % 1000003;
    return x;
}

function below(depth) {
    return depth ? below(depth - 1) + 1 : hot(2e4);
}

for (let turn = 0; ; turn++) {
    below(10);
    if (turn % 20 == 0)
        eval(`(function new${turn}() { for (let i = 0, x = 0; i < 3e5; i++) x += i % 101 })`)();
}

# KL divergence against size as SVG, with a panel for each model. Each line of the input has a model, a preset and
# a size, and then for each of three series a divergence, or 0, and its error. `legend` names those, with | between.
function across(bytes) { return left + 12 + (WIDTH - 24) * (bytes - smallest) / (largest - smallest + 1) }
function up(value) { return BOTTOM - (BOTTOM - TOP) * log(value / LEAST) / log(MOST / LEAST) }
function label(x, y, anchor, words) { printf "<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>\n", x, y, anchor, words }

function line(model, column, style, n, path, x, y) {
    for (n = 1; n <= points[model]; n++) {
        if (cell[model, n, column] <= 0)
            continue
        x = across(cell[model, n, 3]); y = up(cell[model, n, column])
        path = path sprintf("%s%.1f %.1f", (path == "" ? "M" : "L"), x, y)
        printf "<circle cx='%.1f' cy='%.1f' r='2.5' fill='white' stroke-width='2' %s/>\n", x, y, style
    }
    printf "<path fill='none' stroke-width='2' %s d='%s'/>\n", style, path
}

function panel(model, n, i) {
    smallest = cell[model, 1, 3]
    largest = cell[model, points[model], 3]
    label(left + WIDTH / 2, TOP - 10, "middle", model)
    for (i = 1; i <= ticks; i++)
        printf "<path d='M%d %.1fh%d' stroke='#ddd'/>\n", left, up(tick[i]), WIDTH
    for (n = 1; n <= points[model]; n++) {
        printf "<path d='M%.1f %dV%d' stroke='#ddd'/>\n", across(cell[model, n, 3]), TOP, BOTTOM
        if (n == 1 || across(cell[model, n, 3]) - labelled > 26)
            label(labelled = across(cell[model, n, 3]), BOTTOM + 18, "middle", sprintf("%.0f", cell[model, n, 3] / 1e6))
    }
    for (i = 1; i <= 3; i++)
        line(model, 2 + 2 * i, styles[i])
}

BEGIN {
    TOP = 60; BOTTOM = 340; WIDTH = 170; STEP = 190; LEAST = 0.005; MOST = 2
    ticks = split("0.005 0.01 0.02 0.05 0.1 0.2 0.5 1 2", tick)
    split("stroke='#777'|stroke='#06c'|stroke='#d50'", styles, "|")
    split(legend, names, "|")
}

!points[$1]++ { models[++count] = $1 }
{ for (i = 3; i <= NF; i++) cell[$1, points[$1], i] = $i }

END {
    width = 50 + STEP * (count < 3 ? 3 : count)
    printf "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d 400' font-family='sans-serif' font-size='13'>\n", width
    printf "<rect width='%d' height='400' fill='white'/>\n", width
    print "<text x='50' y='22' font-weight='bold'>KL divergence against size in MB</text>"
    for (i = 1; i <= ticks; i++)
        label(44, up(tick[i]) + 4, "end", tick[i])
    for (m = 1; m <= count; m++) {
        left = 50 + STEP * (m - 1)
        panel(models[m])
    }
    for (i = 1; i <= 3; i++) {
        printf "<path stroke-width='2' %s d='M%d 384h24'/>\n", styles[i], 150 * i - 100
        label(150 * i - 70, 388, "start", names[i])
    }
    print "</svg>"
}

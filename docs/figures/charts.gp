# Run by ./draw, which sets `data` to the directory of its summaries.
set datafile separator tab
set border 3 linecolor '#666666'
set tics nomirror
set grid xtics linecolor '#dddddd' linetype 1
gpu = '#2b7a3d'
cpu = '#2a5fa5'

set terminal svg size 860,380 font 'sans-serif,13' background 'white' noenhanced
set output 'speed-up.svg'
set multiplot title 'Speed-up over the faster of Kaldi and PyTorch: mean, and range over operations and shapes'
unset key
set logscale x 2
set xrange [0.4:24]
set xtics ('0.5x' 0.5, '1x' 1, '2x' 2, '4x' 4, '8x' 8, '16x' 16)
set yrange [9.6:-0.9]
set arrow 1 from 1, graph 0 to 1, graph 1 nohead linecolor '#666666'
do for [i = 1:2] {
  kinds = data . word('h100 cpu', i) . '-kinds'
  colour = i == 1 ? gpu : cpu
  set title word('H100 "Two CPU cores"', i)
  set lmargin at screen 0.20 + 0.41 * (i - 1)
  set rmargin at screen 0.57 + 0.41 * (i - 1)
  set tmargin at screen 0.83
  set ytics scale 0
  if (i == 2) { set ytics textcolor rgb 'white' font ',1' }
  plot kinds using 2:0:3:4:ytic(1) with xerrorbars pointtype 7 pointsize 0.7 linewidth 1.5 linecolor rgb colour, \
       kinds using 2:0:(sprintf('%.1fx', $2)) with labels offset 0, 0.6 font ',11'
}
unset multiplot

set terminal svg size 860,340 font 'sans-serif,13' background 'white' noenhanced
set output 'sweep.svg'
unset arrow 1
unset margins
set multiplot layout 1, 2
set key bottom right
set grid xtics ytics
set yrange [0:100]
unset ytics
set ytics 0, 20 nomirror scale 1 textcolor rgb 'black' font '' format '%g%%'
set ylabel 'Rows at or below'
set xtics ('0.25x' 0.25, '0.5x' 0.5, '1x' 1, '2x' 2, '4x' 4, '8x' 8, '16x' 16, '32x' 32)
set xrange [0.25:32]
do for [i = 1:2] {
  set title word('"Time over the limit" "Speed-up over the faster peer"', i)
  plot for [m = 1:2] data . word('h100 cpu', m) . word('-limit -peer', i) using 1:2 \
       with lines linewidth 2 linecolor rgb (m == 1 ? gpu : cpu) title word('H100 CPU', m)
}
unset multiplot

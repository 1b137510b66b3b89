# The page's sources, embedded as the strings that page_assets.h declares.
embed = find_program('../../../tools/embed-page')
assets = {
  'page_markup': ['page.html'],
  'page_style': ['page.css'],
  # Each module after those that it imports.
  'page_script': ['text.js', 'data.js', 'kinds.js', 'range.js', 'plot.js', 'map_layout.js',
                  'map.js', 'charts.js', 'flames.js', 'tables.js', 'summary.js', 'main.js'],
  'svg_style': ['svg.css'],
  'svg_script': ['svg.js'],
}
foreach name, inputs : assets
  generated += custom_target(name, input: inputs, output: name + '.c', capture: true,
                             command: [embed, name, '@INPUT@'])
endforeach

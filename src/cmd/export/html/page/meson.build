# The page's sources, embedded as the strings that html.c declares.
assets = {
  'page_markup': ['page.html'],
  'page_style': ['page.css'],
  # Each module after those that it imports.
  'page_script': ['text.js', 'data.js', 'kinds.js', 'range.js', 'plot.js', 'map_layout.js',
                  'map.js', 'charts.js', 'flames.js', 'tables.js', 'summary.js', 'main.js'],
}
foreach name, inputs : assets
  generated += custom_target(name, input: inputs, output: name + '.c', capture: true,
                             command: [embed_page, name, '@INPUT@'])
endforeach

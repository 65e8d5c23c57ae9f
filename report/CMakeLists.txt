stacktap_add_layers(stacktap_helper_layer)
include(page/embed.cmake)

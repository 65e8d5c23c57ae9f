# Embeds the page in the library.

#pragma once

void heavy_in_c(void);
void light_in_c(void);
void sleep_in_c(void);
void call_back(void);

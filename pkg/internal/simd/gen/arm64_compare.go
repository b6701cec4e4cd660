package main

func (a *arm64) comparisons(u *unit) {}

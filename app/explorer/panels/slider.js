// A number box with a slider beside it, which moves through a list of round values.

import { $ } from "../dom.js";

export class Slider {
  constructor(name, onDrag) {
    this.box = $(`#${name}`);
    this.range = $(`#${name}-slider`);
    this.values = [];
    this.range.oninput = () => {
      this.box.value = this.values[this.range.value];
      this.range.ariaValueText = this.box.value;
      onDrag(+this.box.value);
    };
  }

  /** Stand at a value. Unless the slider is there already, `around(value)` gives those to offer. */
  show(value, around) {
    if (this.values[this.range.value] === value && this.around === around) return;
    this.around = around;
    this.values = d3.sort(new Set(value > 0 ? [...around(value), value] : around(1)));
    this.range.max = this.values.length - 1;
    this.range.value = this.values.indexOf(value);
    this.range.ariaValueText = value ?? "";
  }
}

/** Values of two digits, evenly spaced in ratio. */
export function between(low, high) {
  const scale = d3.scaleLog([low, high], [0, 1]);
  return d3.range(201).map((step) => +scale.invert(step / 200).toPrecision(2));
}

export const policy = "Returns are taken for 30 days.";

export const columns = ['Athlete', 'Country', 'Year', 'Sport', 'Gold', 'Silver', 'Bronze', 'Total'];

export const athletes = [
  ['Olga Glatskikh', 'Russia', 2004, 'Rhythmic Gymnastics', 1, 0, 0, 1],
  ['Anna Pavlova', 'Russia', 2004, 'Swimming', 0, 0, 2, 2],
  ['Dan Izotov', 'Russia', 2008, 'Swimming', 0, 1, 0, 1],
  ['Katie Ledecky', 'United States', 2012, 'Swimming', 1, 0, 0, 1],
  ['Kyla Ross', 'United States', 2008, 'Gymnastics', 1, 0, 0, 1],
  ['Tasha Schwikert-Warren', 'United States', 2000, 'Gymnastics', 0, 0, 1, 1],
  ['Yang Yun', 'China', 2000, 'Gymnastics', 0, 0, 1, 1],
  ['Yang Yilin', 'China', 2008, 'Diving', 1, 0, 2, 3],
  ['Chen Ruolin', 'China', 2008, 'Diving', 2, 0, 0, 2],
];
